# Prepended to each shell snippet of the docs.
set -euo pipefail

# Dry runs suffice, because make would run this test suite, and test_install.py covers pip.
make() { command make --dry-run -C "$ROOT" "$@"; }
pip() { (cd "$ROOT" && python -m pip "$@" --dry-run --no-deps); }

# A server binds a free loopback port, and is terminated as soon as it listens.
gaussstream() {
  [[ $1 == serve ]] || { command gaussstream "$@"; return; }
  coproc { exec gaussstream "$@" --host 127.0.0.1 --port 0; }
  local server_pid=$COPROC_PID
  read -r line <&"${COPROC[0]}" && kill $server_pid && wait $server_pid && [[ $line == listening* ]]
}

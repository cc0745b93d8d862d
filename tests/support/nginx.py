"""nginx on loopback."""

import contextlib
import socket
import subprocess

from tests.support.helpers import ROOT, find_free_port, find_program, wait_until


def load_example_site(replicas):
    """Return examples/nginx.conf, with the ports of `replicas` substituted."""
    site = (ROOT / "examples/nginx.conf").read_text()
    for example_port, replica in zip([":8765", ":8766"], replicas, strict=True):
        site = site.replace(example_port, f":{replica.port}")
    return site


@contextlib.contextmanager
def run_nginx(directory, site):
    """Serve `site` on a free port instead of 8080, and yield the URL."""
    port = find_free_port()
    site = site.replace(":8080", f":{port}")
    temp_directives = "".join(
        f"{module}_temp_path tmp;" for module in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    )
    (directory / "nginx.conf").write_text(
        f"daemon off; pid pid; events {{}} http {{ access_log off; {temp_directives}\n{site} }}"
    )

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([find_program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            wait_until(is_listening)
            yield f"ws://127.0.0.1:{port}"
        finally:
            process.terminate()

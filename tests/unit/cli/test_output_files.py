"""The effect of -o on files and descriptors, after success, an error or a signal."""

import os
import resource
import signal
import subprocess

import pytest

from gaussstream.cli.output_files import open_output
from tests.support.helpers import COMMAND, run_cli, wait_until

pytestmark = pytest.mark.usefixtures("warm_kernel_cache")


def get_temporary_file_size(directory):
    return sum(path.stat().st_size for path in directory.glob(".*"))


def start_take(path, sighup_handler=signal.SIG_DFL):
    def reset_signals():  # The shell that runs the tests may ignore these signals.
        for signal_number in signal.SIGINT, signal.SIGQUIT:
            signal.signal(signal_number, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, sighup_handler)

    process = subprocess.Popen([*COMMAND, "take", "1e12", "-o", path], stderr=subprocess.PIPE, preexec_fn=reset_signals)
    wait_until(lambda: get_temporary_file_size(path.parent))
    return process


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGXCPU"])
def test_an_interrupted_take_preserves_the_existing_file(tmp_path, signal_name):
    (path := tmp_path / "out.csv").write_text("old")
    with start_take(path) as process:
        process.send_signal(signal.Signals[signal_name])
        assert (process.stderr.read(), process.wait()) == (b"", 128 + signal.Signals[signal_name])
    assert (os.listdir(tmp_path), path.read_text()) == (["out.csv"], "old")


def test_an_ignored_sighup_stays_ignored(tmp_path):
    with start_take(tmp_path / "out.csv", sighup_handler=signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        size = get_temporary_file_size(tmp_path)
        wait_until(lambda: get_temporary_file_size(tmp_path) > size + 2**23)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM


def test_a_failed_write_creates_no_file(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    result = run_cli("take", "1e6", "-o", tmp_path / "out.csv", status=2, preexec_fn=limit_file_size)
    assert "out.csv: File too large" in result.stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_redirected_stream_is_appended_to(tmp_path, stream):
    (log := tmp_path / "log").write_text("old\n")
    with log.open("a") as file:
        command = [*COMMAND, "take", "2", "--seed", "1", "--std", "0", "-o", f"/dev/{stream}"]
        subprocess.run(command, check=True, **{stream: file})
    assert log.read_text() == "old\n0.0\n0.0\n"


@pytest.mark.parametrize("directory", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
@pytest.mark.parametrize("is_symlink", [False, True])
def test_a_descriptor_is_written_at_its_offset(tmp_path, directory, is_symlink):
    with open(tmp_path / "log", "wb", 0) as log:
        name = f"{directory}/{log.fileno()}"
        (tmp_path / "link").symlink_to(name)
        log.write(b"before ")
        with open_output(str(tmp_path / "link") if is_symlink else name) as file:
            file.write(b"values")
        log.write(b" after")
    assert (tmp_path / "log").read_text() == "before values after"


def test_the_descriptor_of_another_process_is_appended_to(tmp_path):
    with open(tmp_path / "log", "wb", 0) as log:
        log.write(b"old\n")
        run_cli("take", 1, "--std", 0, "-o", f"/proc/{os.getpid()}/fd/{log.fileno()}")
    assert (tmp_path / "log").read_text() == "old\n0.0\n"

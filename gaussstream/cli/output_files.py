"""Writes output files atomically, so that an error or a signal never leaves a partial file."""

import contextlib
import errno
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Terminals, schedulers and resource limits send these signals. Windows has only SIGTERM and SIGBREAK.
_TERMINATION_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGBREAK")
_DESCRIPTOR_PATH = re.compile(r"(/dev|/proc/(?P<process>\d+)(/task/\d+)?)/fd/(?P<number>\d+)")
_MAX_SYMLINK_DEPTH = 40

_temporary_paths: set[Path] = set()


def _remove_file(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _handle_termination(signal_number: int, _: object) -> None:
    # Remove the files before unwinding, because a second signal can interrupt it. A closing terminal sends two.
    for temporary_path in _temporary_paths:
        _remove_file(temporary_path)
    sys.exit(128 + signal_number)


def install_signal_handlers() -> None:
    for name in _TERMINATION_SIGNALS:
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) == signal.SIG_DFL:  # Preserve nohup's SIG_IGN.
            signal.signal(signal_number, _handle_termination)


def _resolve_descriptor(name: str) -> re.Match[str] | None:
    """Follow symlinks one at a time, because fully resolving /dev/stdout would return the descriptor's file."""
    path = Path(name)
    for _ in range(_MAX_SYMLINK_DEPTH):
        path = Path(os.path.realpath(path.parent), path.name)
        match = _DESCRIPTOR_PATH.fullmatch(str(path))
        if match or not path.is_symlink():
            return match
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


@contextlib.contextmanager
def _replace_atomically(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):  # A rename would bypass the file's permissions.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    temporary_path = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.part")
    _temporary_paths.add(temporary_path)
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
            yield file
        temporary_path.replace(target)
    finally:
        _remove_file(temporary_path)
        _temporary_paths.discard(temporary_path)


def _open_destination(name: str) -> contextlib.AbstractContextManager[BinaryIO]:
    descriptor = _resolve_descriptor(name)
    if descriptor and descriptor["process"] in (None, str(os.getpid())):
        return open(int(descriptor["number"]), "wb", closefd=False)  # Reopening would reset the offset.
    if descriptor:
        return open(name, "ab")
    if os.path.exists(name) and not os.path.isfile(name):
        return open(name, "wb")
    return _replace_atomically(Path(name).resolve())


@contextlib.contextmanager
def open_output(name: str | None) -> Iterator[BinaryIO]:
    """Open a file that is replaced atomically on exit. Devices, pipes and open descriptors are written directly."""
    if name is None or name == "-":
        yield sys.stdout.buffer
        return
    failed_path = None
    try:
        with _open_destination(name) as file:
            try:
                yield file
            except OSError as error:
                failed_path = error.filename  # This is None if a write to `file` failed.
                raise
    except OSError as error:
        error.filename = failed_path or name
        raise

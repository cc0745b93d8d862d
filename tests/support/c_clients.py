"""The C client and the Fortran module, each in a driver that is built with sanitizers and controlled over a pipe.

A command is a name and an integer: `float64` or `float32` and a count of values, `seek` and a row, `checkpoint 0`,
`layout 0`, or in C `fork` and a count for a child to read. After the open and each command, the driver prints
the status, the position and any text. It writes values to the start of a file.

The `curl-config` on PATH selects the libcurl to test.
"""

import functools
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.helpers import ROOT, find_program, run_command

C_CLIENT = ROOT / "clients/c"
PROGRAMS = ROOT / "tests/clients/c/programs"
LANGUAGES = ["c", "fortran"]
INVALID, CONNECTION_FAILED, ACCESS_DENIED, PROTOCOL_ERROR = range(1, 5)
WARNING_FLAGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
_SANITIZER_FLAGS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@functools.cache
def _get_build_directory():
    return tempfile.TemporaryDirectory()


@functools.cache
def _get_curl_flags(option):
    flags = shlex.split(run_command(find_program("curl-config"), option).stdout)
    return flags + [f"-Wl,-rpath,{flag.removeprefix('-L')}" for flag in flags if flag.startswith("-L")]


@functools.cache
def _compile_client(language):
    output_path = Path(_get_build_directory().name, f"{language}.o")
    source = C_CLIENT / ("gaussstream.c" if language == "c" else "gaussstream_module.f90")
    run_command(*_get_compiler_command(language), "-c", source, "-o", output_path, cwd=output_path.parent)
    return output_path


def _get_compiler_command(language):
    if language == "c":
        include_flags = [f"-I{C_CLIENT}", *_get_curl_flags("--cflags")]
        return [find_program("gcc"), "-std=c99", *include_flags, *WARNING_FLAGS, *_SANITIZER_FLAGS]
    return [find_program("gfortran"), "-std=f2018", "-fcheck=bounds", *WARNING_FLAGS, *_SANITIZER_FLAGS]


@functools.cache
def build_program(source, *flags, includes_client=False):
    """Build a C or Fortran program, and link the client unless the source includes gaussstream.c itself."""
    language = "c" if source.suffix == ".c" else "fortran"
    objects = set() if includes_client else {_compile_client("c"), _compile_client(language)}
    output_path = Path(tempfile.mkdtemp(dir=_get_build_directory().name), "program")
    libraries = ["-pthread", *_get_curl_flags("--libs")]
    command = [*_get_compiler_command(language), source, *objects, *flags, *libraries]
    run_command(*command, "-o", output_path, cwd=_get_build_directory().name)
    return output_path


class NativeClientError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def expect_failure(code, match):
    return pytest.raises(NativeClientError, match=match, check=lambda error: error.code == code)


class NativeClient:
    """An open stream. Closing it asserts that the driver exits normally, with no sanitizer report."""

    def __init__(self, language, url, fields=None, env=None, build_flags=(), **options):
        driver = build_program(PROGRAMS / ("driver.c" if language == "c" else "driver.f90"), *build_flags)
        self._directory = tempfile.TemporaryDirectory()
        self._values_path = Path(self._directory.name, "values")
        fields_path = self._values_path.with_name("fields")
        fields_path.write_text(json.dumps(fields) if isinstance(fields, dict) else fields or "")
        option_arguments = [str(item) for pair in options.items() for item in pair]
        command = [driver, url, fields_path, self._values_path, *option_arguments]
        inherited_env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=inherited_env | (env or {}), text=True, **pipes)
        try:
            self._read_response()
        except NativeClientError:
            self.close()
            raise
        self.end, self.value_size, self.row_size, *self.shape = map(int, self.send_command("layout").split())

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if error_type and error_type is not NativeClientError:
            self.process.kill()
        self.close(check=error_type in (None, NativeClientError))

    def close(self, check=True):
        with self._directory:
            _, stderr = self.process.communicate()
        assert not check or (self.process.returncode, stderr) == (0, "")

    def _read_response(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        code, position, text = line.removesuffix("\n").split(" ", 2)
        self.position = int(position)
        if code != "0":
            raise NativeClientError(int(code), text)
        return text

    def send_command(self, name, argument=0):
        print(name, argument, file=self.process.stdin, flush=True)
        return self._read_response()

    def take(self, row_count):
        """Return the values of the next rows as a flat array."""
        dtype = f"float{8 * self.value_size}"
        self.send_command(dtype, row_count * self.row_size)
        return np.fromfile(self._values_path, dtype, row_count * self.row_size)

    def seek(self, row):
        self.send_command("seek", row)

    def checkpoint(self):
        return json.loads(self.send_command("checkpoint"))

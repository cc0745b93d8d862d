"""The commands that use a server."""

import re
import urllib.error
import urllib.request

import numpy as np
import pytest

from tests.support.helpers import run_cli, to_http_url
from tests.unit.cli.helpers import run_in_process
from tests.unit.cli.take_assertions import (
    assert_constant_memory_and_silent_exit,
    assert_reads_long_rows_in_chunks,
    assert_writes_rows_silently,
    parametrize_formats,
    parametrize_long_rows,
)


@parametrize_formats
def test_take_writes_each_format(url, tmp_path, capfd, caplog, file_format):
    assert_writes_rows_silently(tmp_path / f"out.{file_format}", capfd, caplog, "--url", url)


@parametrize_long_rows
def test_long_rows_are_read_in_chunks(url, fields):
    assert_reads_long_rows_in_chunks(fields, "--url", url)


@pytest.mark.parametrize("flags", ["1 --shape 1e6,1e6 --format json", "2 --shape 1e12 --antithetic --format npy"])
def test_take_uses_constant_memory_and_exits_silently_on_a_broken_pipe(url, flags):
    assert_constant_memory_and_silent_exit(*flags.split(), "--url", url)


def test_check_passes_a_remote_stream(url, capsys):
    assert run_in_process("check", "-n", 10**6, "--url", url, "--seed", 1, "--cov", "[[4,1],[1,2]]", "--mean", 3) == 0
    assert "PASS: 0 of 15" in capsys.readouterr().out


def test_the_server_does_not_read_field_files(url, tmp_path):
    np.save(tmp_path / "cov.npy", np.eye(3))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as error:
        opener.open(f"{to_http_url(url)}/v1/normals?count=1&cov={tmp_path}/cov.npy")
    with error.value as response:
        assert b"must be a number" in response.read()


def test_demo_matches_the_black_scholes_price():
    output = run_cli("demo", "-n", "4e6").stdout
    price, standard_error = map(float, re.search(r"Monte Carlo +(\S+) \+/- (\S+)", output).groups())
    assert "Black-Scholes  8.0214" in output
    assert abs(price - 8.0214) < 3 * standard_error < 0.03

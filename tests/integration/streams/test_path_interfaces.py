"""`select`, `bridge` and Sobol points are the same through HTTP and `take` as in process."""

import io
import json

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.cli import take
from gaussstream.cli.arguments import parse_arguments
from tests.integration.server.test_http import send_get
from tests.support.helpers import assert_bitwise_equal
from tests.support.regimes import format_flags, parametrize_regimes

ROW_COUNT = 5
CASES = [
    {"shape": [12, 3], "bridge": True},
    {"shape": [7], "method": "sobol"},
    {"shape": [10**9], "select": "5:1000:7"},
    {"shape": [4, 3], "select": "-1,2", "std": [1, 2, 3]},
    {"shape": [20, 2], "method": "sobol", "bridge": True, "cov": [[2, 1], [1, 2]], "select": "3:,1:"},
]


def format_case_flags(case):
    """Return the command-line flags for `case`. `--bridge` takes no value."""
    return [argument for argument in format_flags(case) if argument != "True"]


def assert_content_matches_generator(content, file_format, case):
    expected = Generator(42, **case, position=3).take(ROW_COUNT)
    if file_format == "npy":
        assert_bitwise_equal(np.load(io.BytesIO(content)), expected)
    else:
        assert_bitwise_equal(np.loadtxt(io.BytesIO(content), delimiter=",", ndmin=2), expected.reshape(ROW_COUNT, -1))


@parametrize_regimes(CASES)
@pytest.mark.parametrize("file_format", ["csv", "npy"])
async def test_http_response_matches_the_generator(url, file_format, case):
    query = {name: value if isinstance(value, str) else json.dumps(value) for name, value in case.items()}
    response, body = await send_get(url, seed=42, position=3, count=ROW_COUNT, format=file_format, **query)
    assert_content_matches_generator(body, file_format, case)
    assert (
        json.loads(response.headers["Gaussstream-Checkpoint"])
        == Generator(42, **case, position=3 + ROW_COUNT).checkpoint()
    )


@parametrize_regimes(CASES)
@pytest.mark.parametrize("file_format", ["csv", "npy"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_take_output_matches_the_generator(url, tmp_path, is_remote, file_format, case):
    path = tmp_path / f"x.{file_format}"
    flags = ["--seed", "42", "--position", "3", "-o", str(path), *format_case_flags(case)]
    if is_remote:
        flags += ["--url", url]
    take.run_command(parse_arguments(["take", str(ROW_COUNT), *flags]))
    assert_content_matches_generator(path.read_bytes(), file_format, case)

"""Each distribution has the same values in process, and through the client, Dask, HTTP and the command line."""

import urllib.request
from urllib.parse import urlencode

import numpy as np

import gaussstream.dask
from gaussstream import Generator
from gaussstream_client import sync
from tests.support.helpers import assert_bitwise_equal, run_cli, to_http_url
from tests.support.regimes import TYPICAL_CASES, format_flags, format_text, parametrize_regimes

INTERFACE_CASES = [*TYPICAL_CASES, {"factor": [[1, 2, 3], [0, 1, -1]], "distribution": "lognormal", "dtype": "float32"}]
INTERFACE_CASES += [{"method": "ziggurat"}, {"method": "ziggurat", "distribution": "gamma", "parameters": [0.4, 2]}]


@parametrize_regimes(INTERFACE_CASES)
def test_every_interface_returns_the_same_values(case, url, tmp_path):
    case = case | {"seed": 7, "position": 1001}
    expected = Generator(**case).take(30_001)
    with sync.connect(url, **case) as stream:
        assert_bitwise_equal(stream.take(30_000), expected[:-1])
        assert_bitwise_equal(Generator(**stream.checkpoint()).take(1), expected[-1:])
    assert_bitwise_equal(gaussstream.dask.array(30_001, 9999, **case).compute(), expected)

    query = urlencode(format_text(case) | {"count": 30_001, "format": "raw"}, safe=",")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{to_http_url(url)}/v1/normals?{query}") as response:
        assert response.read() == expected.tobytes()

    run_cli("take", 30_001, *format_flags(case), "-o", tmp_path / "values.npy")
    assert_bitwise_equal(np.load(tmp_path / "values.npy"), expected)

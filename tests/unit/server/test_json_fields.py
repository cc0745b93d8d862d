"""Chunked decoding of a matrix in a JSON body."""

import json

import numpy as np
import pytest

from gaussstream.server import json_fields
from gaussstream.server.config import Config
from gaussstream.server.errors import RequestError
from tests.support.helpers import assert_bitwise_equal


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 1), (13, 7)])
@pytest.mark.parametrize("json_options", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_a_matrix_is_decoded_identically_for_every_chunk_size(monkeypatch, shape, json_options):
    matrix = np.random.default_rng(0).normal(size=shape)
    data = bytearray(json.dumps({"stream": '"cov": [[', "factor": matrix.tolist(), "seed": 1}, **json_options).encode())
    for chunk_bytes in range(60, 130):
        monkeypatch.setattr(json_fields, "_CHUNK_BYTES", chunk_bytes)
        fields = json_fields.decode_json_fields(data, Config())
        assert_bitwise_equal(fields.pop("factor"), matrix)
        assert fields == {"stream": '"cov": [[', "seed": 1}


@pytest.mark.parametrize(
    "matrix",
    [
        *["[[1,2],[3]]", "[[1,2],[3,4,]]", "[[1,2],,[3,4]]", "[[1,,2],[3,4]]", "[[1,2],3,[4,5]]", "[[1,2][3,4]]"],
        *["[[1,2],[3,4],]", "[[1,2],[3,[4]]]", '[[1,2],[3,"4"]]', "[[1,2],[3,null]]", "[[1,2],[3,NaN]]", "[[]]"],
        *["[[1,2],[3,4]", "[[1,2],[3,true]]", "[[1,2],[3,1e999]]"],
    ],
)
def test_a_malformed_matrix_is_rejected_for_every_chunk_size(monkeypatch, matrix):
    for chunk_bytes in range(2, 25):
        monkeypatch.setattr(json_fields, "_CHUNK_BYTES", chunk_bytes)
        with pytest.raises(ValueError, match="cov must be"):
            json_fields.decode_json_fields(bytearray(f'{{"cov":{matrix}}}'.encode()), Config())


def test_decoding_stops_at_the_matrix_limit():
    with pytest.raises(RequestError, match="--max-cov"):
        json_fields.decode_json_fields(bytearray(b'{"cov":[[1,2,3,4,5]]}'), Config(max_cov=2, max_factor=4))

"""The text encoders."""

import json

import numpy as np
import pytest

from gaussstream.io.formats import encode_chunks
from tests.support.helpers import assert_bitwise_equal


@pytest.mark.parametrize("shape", [(), (1,), (7,), (3, 1, 4), (2, 3, 2)])
@pytest.mark.parametrize("chunk_size", [1, 5, 13, 100])
def test_text_is_independent_of_chunk_size(shape, chunk_size):
    rows = np.random.default_rng(1).standard_normal((6, *shape))
    chunks = np.split(rows.ravel(), range(chunk_size, rows.size, chunk_size))
    csv_text, json_text = (
        b"".join(encode_chunks(file_format, chunks, rows.shape, rows.dtype, {"a": 1}))
        for file_format in ("csv", "json")
    )
    assert json.loads(json_text) == {"values": rows.tolist(), "a": 1}
    assert_bitwise_equal(np.loadtxt(csv_text.splitlines(), delimiter=",", ndmin=2), rows.reshape(6, -1))

"""Asserts that the generator and the client in `source_tree` reject an incomplete checkpoint."""

import json
import sys
from functools import partial

import pytest

import gaussstream
from gaussstream_client import sync

url, checkpoint_json, source_tree = sys.argv[1:]
assert gaussstream.__file__.startswith(source_tree) and sync.__file__.startswith(source_tree)
for open_stream in gaussstream.Generator, partial(sync.connect, url):
    with pytest.raises(TypeError, match="incomplete"):
        open_stream(**json.loads(checkpoint_json))

"""Input for mypy, which must report only the four misspelt keywords at the end. It is never executed."""

from typing import assert_type

from gaussstream import Generator, connect, serve
from gaussstream_client import sync
from gaussstream_client.core.fields import Array

g = Generator(1, shape=3, count=5)
connect("ws://host", seed=1, chunk_size=1)
serve(port=1)
assert_type(g.normal(), float)
assert_type(g.normal(1.0, 2.0, size=3), Array)
assert_type(g.normal([1.0, 2.0]), Array)
assert_type(g.standard_normal(), float)
assert_type(g.standard_normal((2, 3)), Array)
assert_type(sync.connect("ws://host").normal(), float)
Generator(1, shpae=3)
connect("ws://host", chunksize=1)
sync.connect("ws://host", sead=1)
serve(prot=1)

"""Print the first value of seed 1 from the server at argv[1], in an environment that has only the client."""

import sys
from importlib.util import find_spec

from gaussstream_client.sync import connect

assert not find_spec("numba")
assert not find_spec("gaussstream")
with connect(sys.argv[1], seed=1) as stream:
    print(stream.standard_normal())

"""Usage: URL. Prints a value from the forked child's own connection, and then one from the parent's."""

import os
import sys
import warnings

from gaussstream_client import ForkError, sync

warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns about a fork in a multithreaded process.
with sync.connect(sys.argv[1], seed=1) as stream:
    stream.take(1)
    if not os.fork():
        try:
            stream.take(1)
        except ForkError:
            stream.close()
            with sync.connect(sys.argv[1], seed=2) as child_stream:
                print(child_stream.take(1)[0], flush=True)
        os._exit(0)
    os.wait()
    print(stream.take(10**6)[-1])
assert "numba" not in sys.modules

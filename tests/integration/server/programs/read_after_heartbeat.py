"""Opens four streams with the client in `source_tree`, and prints the millionth value of each."""

import sys
import time

from gaussstream_client import sync

url, source_tree = sys.argv[1:]
assert sync.__file__.startswith(source_tree)
streams = [sync.connect(url, seed=1) for _ in range(4)]
time.sleep(1.5)  # This is longer than the heartbeat interval.
for stream in streams:
    with stream:
        print(stream.take(10**6)[-1])

"""Usage: URL. Waits for a line of input, and then starts a read that the test interrupts with SIGINT."""

import sys

from gaussstream_client.sync import connect

with connect(sys.argv[1], seed=1) as stream:
    print("connected", flush=True)
    input()
    try:
        print("reading", flush=True)
        stream.take(10**6)
    except KeyboardInterrupt:
        print(stream.position, flush=True)
    print(stream.take(10**5)[-1])

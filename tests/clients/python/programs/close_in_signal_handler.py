"""Usage: URL SERVER_PID. Stops the server, and closes the stream from a signal handler while a read is blocked."""

import os
import signal
import sys

from gaussstream_client import StreamClosed, sync

stream = sync.connect(sys.argv[1], seed=1)


def close_stream(*_):
    stream.close()
    print(stream.checkpoint()["position"])


signal.signal(signal.SIGALRM, close_stream)
os.kill(int(sys.argv[2]), signal.SIGSTOP)
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    stream.take(10**6)
except StreamClosed:
    print("closed")

"""Asserts that a forked child can read a Generator whose lock another thread of the parent held."""

import os
import signal
import threading
import warnings

from gaussstream import Generator

warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns about a fork in a multithreaded process.
generator = Generator(1)


def read_forever():
    while True:
        generator.take(10**6)


threading.Thread(target=read_forever, daemon=True).start()
while not generator.position:
    pass
for _ in range(10):
    if not os.fork():
        signal.alarm(30)
        position = generator.position
        os._exit(int(next(generator) != next(Generator(1, position=position))))
    assert os.wait()[1] == 0
os._exit(0)

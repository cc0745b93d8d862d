"""Prints True for each use of an unseeded Generator that raises after a fork, and for two uses that must succeed."""

import copy
import os
import pickle
import warnings

from gaussstream import Generator
from gaussstream_client import ForkError

warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns about a fork in a multithreaded process.
unseeded, seeded = Generator(), Generator(1)
pickled = pickle.dumps(unseeded)
copies = [copy.copy(unseeded), copy.deepcopy(unseeded), pickle.loads(pickled)]
for generator in unseeded, *copies:
    for _ in range(20):  # Enough repeats to start a batch.
        next(generator)
if not os.fork():
    for generator in unseeded, *copies, pickle.loads(pickled):
        for operation in next, pickle.dumps, lambda g: g.take(2), lambda g: g.normal():
            try:
                operation(generator)
            except ForkError as error:
                print("stream=" in str(error))
    assert next(pickle.loads(pickle.dumps(unseeded.at(5)))) == next(Generator(unseeded.seed, position=5))
    assert next(unseeded.child(1)) == next(Generator(unseeded.seed, stream="/1"))
    print(next(seeded) == next(Generator(1)), flush=True)
    os._exit(0)
os.wait()
print(next(unseeded) == Generator(unseeded.seed).take(21)[20])

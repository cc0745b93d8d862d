"""Print the number of signatures that Numba has loaded after one read of the default stream."""

import gc

from numba.core.dispatcher import Dispatcher

from gaussstream import Generator

Generator(1).take(9)
print(sum(len(instance.signatures) for instance in gc.get_objects() if isinstance(instance, Dispatcher)))

"""Usage: URL. Prints whether a forked child's read is rejected, and then a value from the parent's connection."""

import asyncio
import gc
import os
import sys
import warnings

from gaussstream_client import ForkError, connect


async def read_in_child(stream):
    try:
        await stream.take(1)
    except ForkError:
        await stream.close()
        print("rejected", flush=True)


warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns about a fork in a multithreaded process.
loop = asyncio.new_event_loop()
stream = loop.run_until_complete(connect(sys.argv[1], seed=1).__aenter__())
loop.run_until_complete(stream.take(1))
if not os.fork():
    asyncio.run(read_in_child(stream))
    del stream
    gc.collect()
    os._exit(0)
os.wait()
print(loop.run_until_complete(stream.take(10**6))[-1])
loop.run_until_complete(stream.close())
loop.close()

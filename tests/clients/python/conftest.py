import asyncio
import contextlib
import inspect

import pytest

import gaussstream_client
from gaussstream import Generator
from gaussstream_client import sync


class BlockingAdapter:
    """Wraps the async client in blocking calls."""

    def __init__(self, stream, loop):
        self._stream = stream
        self._run = loop.run_until_complete

    def __getattr__(self, name):
        attribute = getattr(self._stream, name)
        if inspect.iscoroutinefunction(attribute):
            return lambda *args: self._run(attribute(*args))
        if name in ("rows", "chunks"):
            return lambda *args: self._iterate(attribute(*args))
        return attribute

    def _iterate(self, iterator):
        with contextlib.suppress(StopAsyncIteration):
            while True:
                yield self._run(anext(iterator))


@pytest.fixture(params=["local", "blocking", "async"])
def open_source(request, url):
    with contextlib.ExitStack() as stack:

        def open_source(**fields):
            if request.param == "local":
                return Generator(1, **fields)
            if request.param == "blocking":
                return stack.enter_context(sync.connect(url, seed=1, **fields))
            loop = stack.enter_context(contextlib.closing(asyncio.new_event_loop()))
            stream = loop.run_until_complete(gaussstream_client.connect(url, seed=1, **fields))
            return stack.enter_context(contextlib.closing(BlockingAdapter(stream, loop)))

        yield open_source

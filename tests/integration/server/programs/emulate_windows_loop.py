"""As sitecustomize: the event loop raises NotImplementedError for the methods that Windows lacks."""

import asyncio

for name in "add_signal_handler", "add_reader":
    setattr(asyncio.SelectorEventLoop, name, getattr(asyncio.AbstractEventLoop, name))

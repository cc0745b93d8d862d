"""As sitecustomize: asyncio waits indefinitely, instead of 30 s, for a peer to close a TLS connection."""

import asyncio.constants

asyncio.constants.SSL_SHUTDOWN_TIMEOUT = 1e6

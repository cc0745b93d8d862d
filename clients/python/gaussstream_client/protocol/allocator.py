"""Tunes the C library's allocator for streaming. A client calls this when it connects, and a server when it starts."""

from functools import cache

import numpy as np

_BLOCK_BYTES = 24 * 2**20  # glibc adapts its thresholds only to blocks of up to 32 MiB.


@cache
def raise_malloc_thresholds() -> None:
    """Raise glibc's dynamic mmap and trim thresholds for the whole process. Only the first call has an effect.

    By default glibc returns freed pages to the operating system between chunks and faults them in again, which halves
    throughput. Freeing one large block raises both thresholds permanently. The block's pages are never touched.
    """
    np.empty(_BLOCK_BYTES, np.uint8)

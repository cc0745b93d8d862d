"""Prints whether glibc uses mmap for a large block after the imports, and again after a connection attempt."""

import ctypes
import socket

import numpy as np

from gaussstream_client import ConnectionFailed, sync


class MallocInfo(ctypes.Structure):
    _fields_ = (("heap_counters", ctypes.c_int * 3), ("mmap_count", ctypes.c_int), ("other_counters", ctypes.c_int * 6))


get_malloc_info = ctypes.CDLL(None).mallinfo
get_malloc_info.restype = MallocInfo
live_blocks = []  # Freeing one would raise the thresholds.


def is_large_block_mapped():
    initial_count = get_malloc_info().mmap_count
    live_blocks.append(np.empty(20 * 2**20, np.uint8))
    return get_malloc_info().mmap_count > initial_count


print(is_large_block_mapped())
with socket.socket() as closed_port:
    closed_port.bind(("127.0.0.1", 0))
    try:
        sync.connect(f"ws://127.0.0.1:{closed_port.getsockname()[1]}")
    except ConnectionFailed:
        print(is_large_block_mapped())

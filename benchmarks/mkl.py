"""Normal values against Intel's MKL, which is the fastest peer on Intel's own processors."""

import ctypes
import itertools
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from gaussstream import Generator
from gaussstream_client.core.fields import Array

from .distributions import CACHED_SIZE
from .timing import Job, Row, time_statements

_GENERATORS = {"MCG59": 4, "MT2203": 9, "SFMT19937": 13, "ARS5": 15, "PHILOX4X32X10": 16}
_METHODS = {"BOXMULLER": 0, "BOXMULLER2": 1, "ICDF": 2}
_CASES = [
    ("normals", 1_000_003, "float64"),
    (f"normals, {CACHED_SIZE:,} to a call", CACHED_SIZE, "float64"),
    ("normals, `float32`", 1_000_003, "float32"),
    (f"normals, `float32`, {CACHED_SIZE:,} to a call", CACHED_SIZE, "float32"),
]


def _create_peer_jobs(library: ctypes.CDLL, out: Array) -> Iterator[Job]:
    draw = library.vsRngGaussian if out.dtype == np.float32 else library.vdRngGaussian
    float_type = np.ctypeslib.as_ctypes_type(out.dtype)
    draw.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, float_type, float_type]
    for generator, method in itertools.product(_GENERATORS, _METHODS):
        stream = ctypes.c_void_p()
        fill = partial(draw, _METHODS[method], stream, out.size, out.ctypes.data, 0, 1)
        if library.vslNewStream(ctypes.byref(stream), _GENERATORS[generator] << 20, 1) or fill():
            raise RuntimeError(f"MKL returned a nonzero status for generator={generator}, method={method}")
        yield fill


def measure_mkl() -> Iterator[Row]:
    """Intel builds MKL only for x86-64, so other architectures yield no rows."""
    path = next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"), None)
    if path is None:
        return
    os.environ["MKL_THREADING_LAYER"] = "SEQUENTIAL"
    library = ctypes.CDLL(str(path))
    for label, size, dtype in _CASES:
        out = np.empty(size, dtype)
        peers = list(_create_peer_jobs(library, out))
        times = time_statements(*(f"peers[{i}]()" for i in range(len(peers))), namespace={"peers": peers})
        for method in "ziggurat", "polar":
            namespace = {"g": Generator(1, method=method, dtype=dtype), "out": out, "peer": peers[np.argmin(times)]}
            our_time, peer_time = time_statements("g.fill(out)", "peer()", namespace=namespace)
            yield Row(f"`{method}` {label}", "MKL's fastest generator and method", our_time, peer_time, size)

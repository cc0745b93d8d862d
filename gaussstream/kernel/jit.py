"""Compiling and caching kernel functions, each on its first call. This is the adapter for Numba's private cache API."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from .dispatchers import HelperDispatcher, KernelDispatcher

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]

# A distribution may define its own formulas, which kernels inline.
_SOURCE_FILES = sorted(
    path for package in ("kernel", "distributions") for path in (Path(__file__).parents[1] / package).rglob("*.py")
)
_SOURCE_HASH = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCE_FILES)).hexdigest()[:12]


def _create_helper(function: Callable[..., Any], **options: Any) -> Any:
    # Numba tells closures of one name apart by a per-process counter. Kernels that two processes cached could then
    # define the same symbol, and the one loaded second would call the other's helper.
    if function.__closure__:
        function.__qualname__ += "_" + os.urandom(8).hex()
    return HelperDispatcher(function, {}, options)


def inline(function: F) -> F:
    """Compile a helper into each of its callers."""
    return cast(F, _create_helper(function, forceinline=True))


def inline_before_typing(function: F) -> F:
    """Like `inline`, but the helper is not also compiled on its own, which shortens the first compilation."""
    return cast(F, _create_helper(function, inline="always"))


def subroutine(function: F) -> F:
    """Compile a helper that is too large to copy into each caller."""
    return cast(F, _create_helper(function))


def kernel(function: F, nogil: bool = True) -> F:
    """Compile, or load from the cache, a function that Python calls. It runs without the GIL."""
    # Numba notices changes only in the function's own file, so the cache's name covers them all.
    function.__qualname__ += "_" + _SOURCE_HASH
    compiled = KernelDispatcher(function, {}, {"nogil": nogil})
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def kernel_with_gil(function: F) -> F:
    """A kernel that keeps the GIL, because releasing it would take a fifth of the call."""
    return kernel(function, nogil=False)


def set_name(name: str) -> Callable[[F], F]:
    """Name a closure. The name is its cache key, so no two kernels may share one."""

    def rename(function: F) -> F:
        function.__name__ = function.__qualname__ = name.replace("-", "_").replace(" ", "_")
        return function

    return rename


@cache
def _log_compilation() -> None:
    logging.getLogger("gaussstream").info("compiling the kernel for this CPU; later starts use the cached result")


class _DiskCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """The base method first imports every implementation that Numba has, which is half of a warm start."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba's own key pickles a closure's functions, which differ in every process."""
        return signature, codegen.magic_tuple()


class _Cache(NullCache):
    """Numba's disk cache, except that a damaged or unwritable file is a miss, and not an error at every start."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _disk(self) -> Any:
        try:
            return _DiskCache(self._function)
        except RuntimeError:  # No directory is writable.
            return NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            result = self._disk.load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            result = None
            with contextlib.suppress(OSError):
                self._disk.flush()
        if result is None:
            _log_compilation()
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            self._disk.save_overload(signature, result)

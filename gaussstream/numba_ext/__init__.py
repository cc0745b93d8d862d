"""Generators inside `numba.njit`. This is imported when Numba first types one.

Only call_wrapper.py, escapes.py, intrinsics.py and single_values.py use Numba's private API.
"""

from . import call_wrapper, escapes, methods, single_values
from .numba_types import get_generator_type

__all__ = ["call_wrapper", "escapes", "get_generator_type", "methods", "single_values"]

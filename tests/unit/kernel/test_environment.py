"""Values are independent of the floating-point environment of the process."""

import contextlib
import ctypes
import ctypes.util
import platform
import sys

import numpy as np
import pytest

from gaussstream import Generator, box_muller, polar, uniform_to_normal
from tests.support.helpers import assert_bitwise_equal

MXCSR_BITS_BY_MODE = {"down": 0x2000, "up": 0x4000, "towards zero": 0x6000, "flush to zero": 0x8040}  # Bits of MXCSR.


@contextlib.contextmanager
def set_floating_point_mode(mode_name):
    """Set MXCSR bits within the block, and assert that the block leaves them set."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("setting MXCSR through fesetenv requires Linux on x86-64")
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    saved_environment, final_environment = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved_environment)
    libm.fesetenv((ctypes.c_uint32 * 8)(*saved_environment[:7], saved_environment[7] | MXCSR_BITS_BY_MODE[mode_name]))
    try:
        yield
    finally:
        libm.fegetenv(final_environment)
        libm.fesetenv(saved_environment)
    assert final_environment[7] & 0xE040 == MXCSR_BITS_BY_MODE[mode_name]


@pytest.mark.parametrize("mode_name", MXCSR_BITS_BY_MODE)
def test_values_do_not_depend_on_the_floating_point_mode(mode_name):
    u, subnormals = np.linspace(-1, 1, 1001), np.array([1e-310, 1e-320])
    computations = [
        lambda: Generator(1).fill(np.empty(10**6), threads=2),
        lambda: Generator(1, method="box-muller", std=1e-310, mean=-0.0).take(99),
        lambda: Generator(1, std=[1e-40, 0], mean=[0.0, -0.0], dtype="float32", antithetic=True).take(99),
        lambda: Generator(1, cov=[[2, 1, 3], [1, 2, 3], [3, 3, 6]]).take(99),
        lambda: np.concatenate([*box_muller(u, u), *polar(subnormals, subnormals), uniform_to_normal(u, 1)]),
        lambda: uniform_to_normal(u, 1, range=(-1.1, 1.3)),
    ]
    with set_floating_point_mode(mode_name):
        results = [compute() for compute in computations]
    for values, compute in zip(results, computations, strict=True):
        assert_bitwise_equal(values, compute())


@pytest.mark.parametrize("mode_name", ["down", "up", "towards zero"])
def test_arithmetic_outside_the_kernel_rejects_non_default_rounding(mode_name):
    generator = Generator(1)
    for _ in range(20):
        generator.normal(1.0, 3.0)
    for call in (
        lambda: generator.normal(1.0, 3.0),
        lambda: generator.normal(1, 3, 9),
        lambda: generator.standard_normal(9, np.float32),
    ):
        with set_floating_point_mode(mode_name), pytest.raises(FloatingPointError, match="rounding mode"):
            call()
    assert generator.position == 20

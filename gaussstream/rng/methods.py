"""The table of native methods: each one's validator, position, key and kernels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gaussstream.distributions import get_distribution
from gaussstream.distributions.record import KernelConfig
from gaussstream.kernel.backends.cpu import in_place
from gaussstream.kernel.backends.cpu.first_attempts import propose_first_gamma, propose_first_poisson
from gaussstream.kernel.backends.cpu.methods.uniform import SFC64_53_BITS
from gaussstream.kernel.backends.cpu.output import SCALED
from gaussstream.pipeline.stages.source import get_kernel_config
from gaussstream_client.core.fields import Array, Spec

from . import arrays
from .arguments import NUMPY_RNG, Validator
from .drawing import MethodDefinition, Sampler
from .keys import KeyedStream
from .positions import Position, ProcessGuard, ReadAheadBuffer
from .seeding import ORIGINAL_ALGORITHM

POSITION_NAMES = ("normal", "uniform", "exponential", "gamma", "poisson", "standard_t")

_MAX_SAFE_BOUND = 1e300  # The difference of two smaller bounds cannot overflow.
_MIN_SAFE_SHAPE = 1e-300  # Half of a larger number cannot underflow to 0.
_MAX_FLOAT32_UNIFORM = 1 - 2.0**-24
_KEY_TAGS = {name: get_distribution(name).key_tag for name in POSITION_NAMES if name != "standard_t"}

_POISSON_CONFIG = get_kernel_config("poisson", "philox", (1.0,))
_GAMMA_SAMPLER = Sampler(arrays.GAMMA.kernels, propose_first_gamma)
_sample_normal = partial(arrays.sample_standard, get_kernel_config("normal", "polar"))
_sample_uniform_52_bits = partial(arrays.sample_standard, get_kernel_config("uniform", "sfc64", (0.0, 1.0)))
_sample_uniform_53_bits = partial(arrays.sample_standard, KernelConfig(SFC64_53_BITS, SCALED))
_sample_exponential = partial(arrays.sample_standard, get_kernel_config("exponential", "sfc64", (1.0,)))
_sample_poisson = partial(arrays.sample_parametric, _POISSON_CONFIG)


# Each of these checks runs in Python on numbers and arrays, and is also compiled for small draws.
def _is_valid_scale(_: Any, scale: Any) -> Any:
    return scale > 0


def _is_valid_shape(shape: Any, _: Any) -> Any:
    return shape > _MIN_SAFE_SHAPE


def _is_valid_shape_and_scale(shape: Any, scale: Any) -> Any:
    return (shape > 0) & (scale > 0)


def _is_valid_interval(low: Any, high: Any) -> Any:
    return (low > -_MAX_SAFE_BOUND) & (low < high) & (high < _MAX_SAFE_BOUND)


def _is_valid_rate(lam: Any, _: Any) -> Any:
    return (lam >= 0) & (lam < 1e18)


def _define_standard(numpy_method: Any, max_float32: float = math.inf) -> MethodDefinition:
    validator = Validator(_is_valid_scale, lambda a, b, size, **options: numpy_method(size, **options))
    return MethodDefinition(validator, arrays.generate_standard, max_float32=max_float32)


def _define_transformed(is_known_valid: Any, call_numpy: Any, transform: in_place.InPlaceTransform) -> MethodDefinition:
    validator, generate = Validator(is_known_valid, call_numpy), partial(arrays.generate_transformed, transform)
    return MethodDefinition(validator, generate, transform, accepts_zero_b=is_known_valid is _is_valid_scale)


def _create_unary_validator(numpy_method: Any, is_known_valid: Any = _is_valid_shape) -> Validator:
    return Validator(is_known_valid, lambda a, _, size, **options: numpy_method(a, size, **options))


_STANDARD_NORMAL = _define_standard(NUMPY_RNG.standard_normal)
_NORMAL = _define_transformed(_is_valid_scale, NUMPY_RNG.normal, in_place.shift_and_scale)
_LOGNORMAL = _define_transformed(_is_valid_scale, NUMPY_RNG.lognormal, in_place.scale_and_exponentiate)
_RANDOM = _define_standard(NUMPY_RNG.random, _MAX_FLOAT32_UNIFORM)
_UNIFORM = _define_transformed(_is_valid_interval, NUMPY_RNG.uniform, in_place.map_to_interval)
_STANDARD_EXPONENTIAL = _define_standard(NUMPY_RNG.standard_exponential)
_EXPONENTIAL = _define_transformed(  # `a` is a shift of 0.
    _is_valid_scale, lambda _, scale, size: NUMPY_RNG.exponential(scale, size), in_place.shift_and_scale
)
_STANDARD_GAMMA = MethodDefinition(
    _create_unary_validator(NUMPY_RNG.standard_gamma), arrays.generate_gamma, sampler=_GAMMA_SAMPLER
)
_GAMMA = MethodDefinition(
    Validator(_is_valid_shape_and_scale, NUMPY_RNG.gamma),
    arrays.generate_gamma,
    in_place.shift_and_scale,
    _GAMMA_SAMPLER,
    accepts_zero_b=True,
)
_CHISQUARE = MethodDefinition(  # `b` is a scale of 2.
    _create_unary_validator(NUMPY_RNG.chisquare),
    arrays.generate_chisquare,
    in_place.shift_and_scale,
    _GAMMA_SAMPLER,
    parameter_factor=0.5,
)
_POISSON = MethodDefinition(
    _create_unary_validator(NUMPY_RNG.poisson, _is_valid_rate),
    arrays.generate_poisson,
    sampler=Sampler(_POISSON_CONFIG.kernels, propose_first_poisson),
    dtype=np.int64,
)
_ORIGINAL_STANDARD_T, _STANDARD_T = (
    MethodDefinition(
        _create_unary_validator(NUMPY_RNG.standard_t),
        partial(arrays.generate_student_t, has_normal_limit),
        sampler=_GAMMA_SAMPLER,
        parameter_factor=0.5,
    )
    for has_normal_limit in (False, True)
)


class MethodTable:
    """The native methods of one seed, stream and algorithm. Every position starts at 0."""

    def __init__(self, spec: Spec, algorithm: str, guard: ProcessGuard) -> None:
        self.algorithm = algorithm
        self.positions = {name: Position(guard) for name in POSITION_NAMES}
        is_original = algorithm == ORIGINAL_ALGORITHM

        def create_buffer(
            group: str, method: str, sample: Callable[..., Array], normals: ReadAheadBuffer | None = None
        ) -> ReadAheadBuffer:
            stream = KeyedStream(sample, method, _KEY_TAGS.get(group, group), spec)
            return ReadAheadBuffer(self.positions[group], stream, normals)

        self.normal_buffer = buffer = create_buffer("normal", "polar", _sample_normal)
        self.standard_normal = _STANDARD_NORMAL.bind_buffer(buffer)
        self.normal = _NORMAL.bind_buffer(buffer)
        self.lognormal = _LOGNORMAL.bind_buffer(buffer)

        buffer = create_buffer("uniform", "sfc64", _sample_uniform_52_bits if is_original else _sample_uniform_53_bits)
        self.random = _RANDOM.bind_buffer(buffer)
        self.uniform = _UNIFORM.bind_buffer(buffer)

        buffer = create_buffer("exponential", "sfc64", _sample_exponential)
        self.standard_exponential = _STANDARD_EXPONENTIAL.bind_buffer(buffer)
        self.exponential = _EXPONENTIAL.bind_buffer(buffer)

        buffer = create_buffer("gamma", "philox", arrays.sample_gamma)
        self.standard_gamma = _STANDARD_GAMMA.bind_buffer(buffer)
        self.gamma = _GAMMA.bind_buffer(buffer)
        self.chisquare = _CHISQUARE.bind_buffer(buffer)

        self.poisson = _POISSON.bind_buffer(create_buffer("poisson", "philox", _sample_poisson))

        normals = create_buffer("standard_t", "polar", _sample_normal)
        buffer = create_buffer("standard_t", "philox", arrays.sample_gamma, normals)
        self.standard_t = (_ORIGINAL_STANDARD_T if is_original else _STANDARD_T).bind_buffer(buffer)

    def clear_buffers(self) -> None:
        for position in self.positions.values():
            position.invalidate_buffers()

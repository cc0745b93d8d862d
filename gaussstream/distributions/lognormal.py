"""The lognormal distribution: the exponential of the normal stream that has the same seed and fields."""

from gaussstream.kernel.backends.cpu.output import EXPONENTIATED

from . import normal
from .record import Distribution, KernelConfig, KernelRequest, list_known_answers


def _configure_kernel(request: KernelRequest) -> KernelConfig:
    if not request.is_final:
        return normal.configure_kernel(request)
    return KernelConfig(normal.METHODS[request.method], EXPONENTIATED, request.mean, request.std)


_FIELDS = {"distribution": "lognormal", "mean": 0.25, "std": 3}
DISTRIBUTION = Distribution(
    key_tag=normal.DISTRIBUTION.key_tag,
    configure_kernel=_configure_kernel,
    known_answers={
        **list_known_answers(
            "polar exponentiated",
            _FIELDS,
            float64="d6817ea05bcd8afd",
            float32="c336fd1198398f5d",
            by_pairs="f3906a1382887abf",
        ),
        **list_known_answers(
            "polar-stateless exponentiated",
            _FIELDS | {"method": "polar-stateless"},
            float64="3898da1ff9a70c94",
            float32="42549227c8c32e54",
        ),
        **list_known_answers(
            "box-muller exponentiated",
            _FIELDS | {"method": "box-muller"},
            float64="7ce0da78ed3cf247",
            float32="5d9ad34ea7b00239",
        ),
        **list_known_answers(
            "philox exponentiated",
            _FIELDS | {"method": "philox"},
            float64="56e1941e72d7b8b8",
            float32="5d57060d1d903bc1",
            by_values="1e8af5f4188aa2c0",
            by_pairs="7c320f609032f5ed",
        ),
        **list_known_answers(
            "ziggurat exponentiated",
            _FIELDS | {"method": "ziggurat"},
            float64="e75cf6ae7a9913e4",
            float32="ded4769170a2c5c2",
        ),
    },
)

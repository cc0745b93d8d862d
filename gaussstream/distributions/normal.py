"""The normal distribution."""

from gaussstream.kernel.backends.cpu.methods import box_muller, polar, quantile, ziggurat
from gaussstream.kernel.backends.cpu.output import SCALED

from .record import Distribution, KernelConfig, KernelRequest, list_known_answers

METHODS = {
    "polar": polar.POLAR,
    "polar-stateless": polar.POLAR_STATELESS,
    "box-muller": box_muller.BOX_MULLER,
    "philox": box_muller.PHILOX,
    "sobol": quantile.NORMAL,
    "ziggurat": ziggurat.NORMAL,
}


def configure_kernel(request: KernelRequest) -> KernelConfig:
    return KernelConfig(METHODS[request.method], SCALED, request.mean, request.std)


_FIELDS = {"mean": 0.25, "std": 3}
DISTRIBUTION = Distribution(
    key_tag="",
    configure_kernel=configure_kernel,
    known_answers={
        **list_known_answers(
            "polar scaled", _FIELDS, float64="a591b1b8860c4734", float32="538322ca18c1f345", by_pairs="92e87cfb5d90876c"
        ),
        **list_known_answers(
            "polar-stateless scaled",
            _FIELDS | {"method": "polar-stateless"},
            float64="ce8d7e5451cd49dd",
            float32="9be6953c3a5d6a91",
        ),
        **list_known_answers(
            "box-muller scaled",
            _FIELDS | {"method": "box-muller"},
            float64="04e61a881ffab892",
            float32="14b92be3e6d7ed9c",
        ),
        **list_known_answers(
            "philox scaled",
            _FIELDS | {"method": "philox"},
            float64="f6816a72b52bcb67",
            float32="fdc20fb3ee818cd5",
            by_values="e3be1ae26b03adbb",
            by_pairs="33e06e4f36d6895e",
        ),
        **list_known_answers("normal inversion scaled", {"method": "sobol"}, sobol="b31b2a099e5f7bb4"),
        **list_known_answers(
            "ziggurat scaled", _FIELDS | {"method": "ziggurat"}, float64="abde3f8a4189ea68", float32="afe6534272be4a70"
        ),
    },
)

"""Reproducible noise for simulations, in process or over a socket."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gaussstream_client import GaussStreamError
from gaussstream_client import __version__ as __version__

if TYPE_CHECKING:
    from gaussstream_client import connect

    from .brownian import Brownian
    from .generator import Generator
    from .rng import default_rng
    from .server.app import serve
    from .transforms.nearest_cov import nearest_cov
    from .transforms.uniforms import box_muller, inverse_cdf, polar, uniform_to_normal

__all__ = [
    "Brownian",
    "GaussStreamError",
    "Generator",
    "box_muller",
    "connect",
    "default_rng",
    "inverse_cdf",
    "nearest_cov",
    "polar",
    "serve",
    "uniform_to_normal",
]

_MODULE_BY_NAME = {
    "Brownian": ".brownian",
    "Generator": ".generator",
    "box_muller": ".transforms.uniforms",
    "connect": "gaussstream_client",
    "default_rng": ".rng",
    "inverse_cdf": ".transforms.uniforms",
    "nearest_cov": ".transforms.nearest_cov",
    "polar": ".transforms.uniforms",
    "serve": ".server.app",
    "uniform_to_normal": ".transforms.uniforms",
}


def __getattr__(name: str) -> Any:
    # Imports are lazy: Numba is slow to import, and `--help` and the client do not need it.
    if name in ("dask", "jax", "torch"):
        return import_module(f".{name}", __name__)
    # Dask treats the top-level package of a bit generator's class as an array library, and uses these two names.
    if name == "random":
        return import_module(".rng", __name__)
    if name == "arange":
        return import_module("numpy").arange
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_MODULE_BY_NAME[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

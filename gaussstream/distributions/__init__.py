"""The registry. Each row of the client's table of distributions has a module here, which defines `DISTRIBUTION`."""

from functools import cache
from importlib import import_module

from gaussstream_client.core.fields.distributions import DISTRIBUTIONS

from .record import Distribution


@cache
def get_distribution(name: str) -> Distribution:
    if name not in DISTRIBUTIONS:
        raise ValueError(f"distribution is {name!r}; it must be one of {', '.join(DISTRIBUTIONS)}")
    distribution: Distribution = import_module(f".{name.replace('-', '_')}", __name__).DISTRIBUTION
    return distribution

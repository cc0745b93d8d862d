"""A `numpy.random.Generator` that draws from gaussstream's streams. docs/guide/numpy.md defines its values."""

from gaussstream_client.core.reading.tracing import hide_from_dynamo

from .generator import Rng, default_rng

__all__ = ["Rng", "default_rng"]

hide_from_dynamo(Rng)
hide_from_dynamo(default_rng)

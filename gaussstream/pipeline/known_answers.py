"""A digest for every kernel that a stream can use, so that a compiler or CPU fault can be detected."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gaussstream.distributions import get_distribution
from gaussstream.distributions.record import KnownAnswer
from gaussstream_client.core.fields import Array, Spec
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS

from .sampler import Sampler

_STAGE_ANSWERS = {
    "antithetic": KnownAnswer({"shape": 3, "antithetic": True}, "f2a4be50ba0eb5a0"),
    "scale": KnownAnswer({"mean": [1, 2, 3], "std": [3, 2, 1]}, "eeac52c607b65687"),
    "correlate": KnownAnswer({"cov": [[4, 2, 4], [2, 3, 2], [4, 2, 4]]}, "1b9b70fc2c195f1d"),
    "exponentiate": KnownAnswer({"distribution": "lognormal", "std": [1, 2]}, "a54cc6a83cbe20bc"),
    "clamp": KnownAnswer({"distribution": "truncated-normal", "parameters": [1, 2], "std": [1, 2]}, "69b4c7cc9a81ae1a"),
    "narrow": KnownAnswer({"std": [1, 2], "dtype": "float32"}, "837a8f810616a605"),
    "bisect": KnownAnswer({"bridge": True, "shape": 63}, "f9aef5b8babbe8f4"),
    "halve": KnownAnswer({"bridge": True, "shape": [4, 30000]}, "0d43a25a2063f04f"),
    "window": KnownAnswer({"shape": [9, 9], "select": "1:3,:5"}, "bb91437b4ad44463"),
}
# By the names in `Stage.kernel_names`.
KNOWN_ANSWERS = _STAGE_ANSWERS | {
    kernel_name: answer
    for name in DISTRIBUTIONS
    for kernel_name, answer in get_distribution(name).known_answers.items()
}


def _fill_on_cpu(spec: Spec, offset: int, out: Array) -> None:
    Sampler(spec).fill(offset, out)


def compute_digest(fields: dict[str, Any], fill: Callable[[Spec, int, Array], None] = _fill_on_cpu) -> str:
    spec = Spec({"seed": 42, **fields})
    values = np.empty(20_001, spec.dtype)
    fill(spec, 10**12 + 1, values)
    return hashlib.sha256(values.data).hexdigest()[:16]

"""Converts each type of seed that NumPy accepts to a seed, a stream name and an algorithm."""

import re
from typing import Any

import numpy as np

from gaussstream_client.core.fields import FIELDS, Spec

from .keys import derive_seed

NumpyGenerator = np.random.Generator | np.random.BitGenerator | np.random.RandomState

ALGORITHMS = ("gaussstream/2", "gaussstream/3")
ORIGINAL_ALGORITHM = ALGORITHMS[0]  # It applies to a stored state that has no algorithm.
DEFAULT_ALGORITHM = ALGORITHMS[-1]

_ENTROPY_LAYOUT = re.compile(rb"(.{16})(.{0,256})\0(gaussstream/\d+)", re.DOTALL)
_ENTROPY_DIGITS = re.compile("[0-9]{64,700}")


def check_algorithm(algorithm: Any) -> str:
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm is {algorithm!r}; default_rng supports {' and '.join(ALGORITHMS)}")
    return algorithm


def encode_entropy(spec: Spec, algorithm: str) -> int:
    """One integer that identifies a generator. It exceeds every seed, so `resolve_seed` can distinguish the two."""
    return int.from_bytes(spec.seed.to_bytes(16, "little") + f"{spec.stream}\0{algorithm}".encode(), "little")


def _decode_entropy(entropy: Any) -> tuple[Spec, str] | None:
    if isinstance(entropy, str) and _ENTROPY_DIGITS.fullmatch(entropy):
        entropy = int(entropy)
    if not isinstance(entropy, int) or entropy < 2**128:
        return None
    match = _ENTROPY_LAYOUT.fullmatch(entropy.to_bytes((entropy.bit_length() + 7) // 8, "little"))
    if match is None:
        return None
    spec = Spec({"seed": int.from_bytes(match[1], "little"), "stream": match[2].decode()})
    return spec, check_algorithm(match[3].decode())


def _join_words(words: Any) -> int:
    """The low 32 bits of four words, least significant first."""
    return int.from_bytes(words.astype("<u4").tobytes(), "little")


def _convert_seed_sequence(sequence: np.random.SeedSequence) -> Any:
    encoded = _decode_entropy(sequence.entropy)
    if encoded is not None:
        if not sequence.spawn_key:
            return sequence.entropy
        # The same child as the generator's own `seed_seq.spawn` returns.
        sequence = np.random.SeedSequence(derive_seed("pcg64", "", encoded[0]), spawn_key=sequence.spawn_key)
    return _join_words(sequence.generate_state(4))


def resolve_seed(seed: Any, stream: Any = "", algorithm: str | None = None) -> tuple[Spec, str]:
    """The spec and the algorithm for the arguments of `default_rng`."""
    # Checked first, so that a rejected call does not advance a NumPy generator.
    stream = FIELDS["stream"].type.check("stream", "" if stream is None else stream)
    algorithm = None if algorithm is None else check_algorithm(algorithm)

    if isinstance(seed, NumpyGenerator):
        seed = _join_words(np.random.default_rng(seed).bit_generator.random_raw(4))  # type: ignore[arg-type, unused-ignore]
    elif isinstance(seed, list | tuple | range | np.ndarray):
        seed = _convert_seed_sequence(np.random.SeedSequence(seed))
    elif isinstance(seed, np.random.SeedSequence):
        seed = _convert_seed_sequence(seed)

    encoded = _decode_entropy(seed)
    if encoded is None:
        return Spec({"seed": seed, "stream": stream}), algorithm or DEFAULT_ALGORITHM
    spec, encoded_algorithm = encoded
    if stream and spec.stream not in ("", stream):
        raise ValueError(f"stream is {stream!r}, but the seed is the entropy of stream {spec.stream!r}; omit stream")
    return Spec({"seed": spec.seed, "stream": stream or spec.stream}), algorithm or encoded_algorithm

"""A stream's 128-bit key, from its seed and its name."""

import struct
from functools import lru_cache
from hashlib import sha256

Key = tuple[int, int]

_KEY = struct.Struct("<qq")


@lru_cache(256)
def _encode_prefix(method: str, tag: str) -> bytes:
    return f"gaussstream/1\0{method}/{tag}\0".encode() if tag else f"gaussstream/1\0{method}\0".encode()


def derive_key(method: str, tag: str, seed: int, stream: str) -> Key:
    """The tag precedes the seed, where no stream's name can collide with it. Plain normals have none."""
    message = _encode_prefix(method, tag) + seed.to_bytes(16, "little") + stream.encode()
    return _KEY.unpack_from(sha256(message).digest())

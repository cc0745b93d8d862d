"""The manifest of an output file. docs/reference/commands.md defines this stored format, and version 1 is frozen."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gaussstream.io.formats import MEDIA_TYPES
from gaussstream.io.json_objects import reject_duplicate_keys
from gaussstream_client.core.fields import Spec, check_integer

from .sources import prefix_errors

_FORMAT = "gaussstream-manifest"
_VERSION = 1
_MEMBER_NAMES = ("format", "version", "rows", "values_sha256", "file_format", "file_sha256", "fields")

_Chunk = TypeVar("_Chunk")


class Manifest(NamedTuple):
    spec: Spec  # Its position is the file's first row.
    row_count: int
    values_sha256: str
    file_format: str
    file_sha256: str

    def encode_json(self) -> bytes:
        fields = self.spec.checkpoint(self.spec.position)
        values = _FORMAT, _VERSION, self.row_count, self.values_sha256, self.file_format, self.file_sha256, fields
        lines = [f'  "{name}": {json.dumps(value)}' for name, value in zip(_MEMBER_NAMES, values, strict=True)]
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def compute_layout(spec: Spec, row_count: int) -> tuple[tuple[int, ...], np.dtype[Any], dict[str, Any]]:
    """Return the shape, dtype and JSON trailer of a file of `row_count` rows."""
    return (row_count, *spec.row_shape), spec.dtype, {"checkpoint": spec.checkpoint(spec.get_stop_after(row_count))}


def hash_chunks(chunks: Iterable[_Chunk], hasher: Any) -> Iterator[_Chunk]:
    """Yield each chunk unchanged, after updating `hasher` with it."""
    for chunk in chunks:
        hasher.update(chunk)
        yield chunk


def _read_json_object(path: str) -> dict[str, Any]:
    try:
        members = json.loads(Path(path).read_bytes(), object_pairs_hook=reject_duplicate_keys)
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"invalid JSON ({error}); expected a manifest or a checkpoint") from None
    if not isinstance(members, dict):
        raise ValueError(f"the top-level JSON value has type {type(members).__name__}; expected an object")
    return members


def _build_member_error(members: dict[str, Any], name: str, expected: str) -> ValueError:
    description = repr(members[name])[:80] if name in members else "missing"
    return ValueError(f"the manifest member {name} is {description}; expected {expected}")


def _parse_digest(members: dict[str, Any], name: str) -> str:
    digest = str(members[name]).lower()
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise _build_member_error(members, name, "64 hexadecimal digits")
    return digest


def _parse_manifest(members: dict[str, Any]) -> Manifest:
    for name, expected in ("format", _FORMAT), ("version", _VERSION):
        if members.get(name) != expected:
            raise _build_member_error(members, name, repr(expected))
    if invalid_names := set(members).symmetric_difference(_MEMBER_NAMES):
        name = min(invalid_names)
        state = "unknown" if name in members else "missing"
        raise ValueError(f"the manifest member {name[:40]!r} is {state}; expected exactly {', '.join(_MEMBER_NAMES)}")
    if not isinstance(members["fields"], dict) or members["fields"].get("seed") is None:
        raise _build_member_error(members, "fields", "a checkpoint with a seed")
    if members["file_format"] not in list(MEDIA_TYPES):
        raise _build_member_error(members, "file_format", f"one of {', '.join(MEDIA_TYPES)}")
    spec = Spec(members["fields"])
    row_count = check_integer("rows", members["rows"], 0, spec.end - spec.position)
    values_sha256 = _parse_digest(members, "values_sha256")
    return Manifest(spec, row_count, values_sha256, members["file_format"], _parse_digest(members, "file_sha256"))


def read_manifest(path: str) -> Manifest:
    with prefix_errors(path):
        return _parse_manifest(_read_json_object(path))


def read_fields(path: str) -> dict[str, Any]:
    """Read the fields in a manifest, a checkpoint, or the JSON output of `take`."""
    with prefix_errors(path):
        members = _read_json_object(path)
        if "format" in members:
            _parse_manifest(members)
            return dict(members["fields"])
        if "values" in members and isinstance(members.get("checkpoint"), dict):
            return dict(members["checkpoint"])
        return members

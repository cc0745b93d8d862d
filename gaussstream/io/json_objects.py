"""Rejects duplicate keys in JSON objects. By default, `json` silently keeps the last value."""

from typing import Any


def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for `json.loads`."""
    members = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"the JSON key {name[:40]!a} is given twice; keys must be unique")
        members[name] = value
    return members

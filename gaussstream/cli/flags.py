"""Flag names, and checks that reject ineffective flags. `--help` imports this module, so it must not import NumPy."""

from argparse import Namespace
from collections.abc import Iterable

ACCESS_FLAGS = ("ca", "token_file", "allow_plaintext")
TEXT_FLAGS = ("decimal", "skip_rows", "encoding", "label_columns")
_FLAGS_ALLOWING_EMPTY = ("stream", "shape", "host")


def format_flag(name: str) -> str:
    return {"file": "FILE", "data": "DATA", "count": "N", "n": "-n"}.get(name, "--" + name.replace("_", "-"))


def reject_flags(args: Namespace, names: Iterable[str], condition: str) -> None:
    """Raise if any flag in `names` is set. `condition` completes the message "FLAG has no effect"."""
    for name in names:
        value = getattr(args, name, None)
        if value is not None and value is not False:
            raise ValueError(f"{format_flag(name)} has no effect {condition}")


def reject_empty_values(args: Namespace) -> None:
    """An empty value usually comes from an unset shell variable, so it must not select the default."""
    for name, value in vars(args).items():
        if value == "" and name not in _FLAGS_ALLOWING_EMPTY:
            raise ValueError(f"{format_flag(name)} is empty; expected a non-empty value")

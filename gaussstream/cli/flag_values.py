"""Parses the flag values that several commands share."""

from argparse import Namespace
from pathlib import Path

from gaussstream_client.core.fields import MAX_OFFSET, Spec, check_integer
from gaussstream_client.core.fields.text import parse_integer


def resolve_seed(args: Namespace) -> int:
    """Return the value of --seed, or a random seed if it is not set."""
    return Spec({"seed": args.seed}).seed


def read_token(args: Namespace) -> str | None:
    if not args.token_file:
        return None
    try:
        token = Path(args.token_file).read_text("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ValueError(f"--token-file {args.token_file} must be UTF-8 text") from None
    if not token:
        raise ValueError(f"--token-file {args.token_file} is empty; expected a token")
    return token


def parse_count(flag: str, text: str, minimum: int = 0, maximum: int = MAX_OFFSET) -> int:
    return check_integer(flag, parse_integer(flag, text), minimum, maximum)

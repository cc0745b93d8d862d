"""Field values as text. Each parser takes a field's name and its text, from a command line or a query string."""

import json
import math
import re
from decimal import Decimal, InvalidOperation
from typing import Any

_DECODED_PLUS = re.compile(r"(?<=[\d.][eE]) (?=\d)")
_MAX_QUOTED_LENGTH = 40


def format_value(value: Any) -> str:
    """Describe any value for an error message, in ASCII and with a bounded length."""
    if isinstance(value, str):
        return ascii(str(value[:_MAX_QUOTED_LENGTH])) + ("..." if len(value) > _MAX_QUOTED_LENGTH else "")
    if isinstance(value, int) and abs(value) >= 10**_MAX_QUOTED_LENGTH:
        return f"an integer of {value.bit_length()} bits"
    return str(value) if isinstance(value, int | float | None) else f"a value of type {type(value).__name__}"


def _restore_exponent_signs(text: str) -> str:
    """R prints 100000 as 1e+05, and a query string decodes an unescaped + as a space."""
    return _DECODED_PLUS.sub("+", text)


def _split_items(text: str) -> list[str]:
    text = text.strip("[]() ").removesuffix(",")
    return text.split(",") if text else []


def parse_string(name: str, text: str) -> str:
    return text


def parse_integer(name: str, text: str) -> int:
    """Accept digits, or any decimal notation for an integer, such as 1e9."""
    try:
        number = Decimal(_restore_exponent_signs(text))
        if number.adjusted() < 40 and number == number.to_integral_value():
            return int(number)
    except (InvalidOperation, OverflowError, ValueError):
        pass
    raise ValueError(f"{name} must be a whole number of at most 40 digits, not {format_value(text)}")


def parse_boolean(name: str, text: str) -> bool | str:
    """Other text is returned unchanged, for the field's validator to reject."""
    return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)


def parse_shape(name: str, text: str) -> list[int]:
    return [parse_integer(f"each axis of {name}", item) for item in _split_items(text)]


def parse_numbers(name: str, text: str) -> Any:
    text = _restore_exponent_signs(text)
    try:
        if "[" in text:
            lists = json.loads(f"[{text}]")
            return lists[0] if len(lists) == 1 else lists
        return [float(item) for item in _split_items(text)] if "," in text else float(text)
    except (ValueError, RecursionError):
        raise ValueError(
            f"{name} must be a number, comma-separated numbers or a JSON array, not {format_value(text)}"
        ) from None


def parse_square_matrix(name: str, text: str) -> Any:
    """Accept JSON, or the entries in row-major order, as HTTP libraries flatten a matrix."""
    value = parse_numbers(name, text if "[" in text else text + ",")
    if not isinstance(value, list) or not value or isinstance(value[0], list):
        return value
    dimension = math.isqrt(len(value))
    return [value[i : i + dimension] for i in range(0, len(value), dimension)]


def parse_optional_numbers(name: str, text: str) -> list[float | None]:
    text = _restore_exponent_signs(text)
    try:
        return [None if item.strip().lower() in ("none", "null") else float(item) for item in _split_items(text)]
    except ValueError:
        raise ValueError(
            f"{name} must be comma-separated numbers, with None for no bound, not {format_value(text)}"
        ) from None

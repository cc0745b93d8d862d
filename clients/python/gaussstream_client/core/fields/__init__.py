"""The fields that describe a stream, for every interface. Start with `table.py`."""

from .checks import MAX_OFFSET, Array, check_integer, reject_unknown_fields
from .spec import Spec
from .table import ALGORITHMS, FIELDS, METHODS, Fields, FieldsWithoutSeed, parse_text_fields

__all__ = [
    "ALGORITHMS",
    "FIELDS",
    "MAX_OFFSET",
    "METHODS",
    "Array",
    "Fields",
    "FieldsWithoutSeed",
    "Spec",
    "check_integer",
    "parse_text_fields",
    "reject_unknown_fields",
]

"""Distinguishes the row and column labels of a table from its values, and aligns two lists of labels."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from gaussstream_client.core.fields import Array

from .cells import Row, is_number, parse_number

MIN_YEAR = 1000  # An integer of four or more digits may be a year, a date or an identifier.
_MAX_SAMPLE_SIZE = 10_000


class LabelledArray(NamedTuple):
    values: Array
    labels: list[str]  # The labels of the first axis, or an empty list.


def parse_values(rows: list[Row], columns: Sequence[int]) -> list[float]:
    """Parse enough of the first numbers in `columns` to estimate their scale and detect fractions."""
    cells = filter(is_number, (row.get_cell(i) for row in rows for i in columns))
    return [parse_number(cell) for cell in itertools.islice(cells, _MAX_SAMPLE_SIZE)]


def is_increasing(cells: list[str]) -> bool:
    """Whether the cells are two or more strictly increasing non-negative numbers, such as tenors or line numbers."""
    if len(cells) < 2 or not all(map(is_number, cells)):
        return False
    return all(0 <= previous < current for previous, current in itertools.pairwise(map(parse_number, cells)))


def may_be_labels(cells: list[str]) -> bool:
    """Whether the cells are distinct, and any numbers among them are integers or increasing."""
    numbers = [cell for cell in cells if is_number(cell)]
    return all(cells) and len(set(cells)) == len(cells) and (all(map(str.isdecimal, numbers)) or is_increasing(numbers))


def has_fractions(values: list[float]) -> bool:
    return not all(value.is_integer() for value in values)


def is_out_of_scale(labels: list[float], values: list[float]) -> bool:
    """Whether every label is at least 10, and at least 10 times the magnitude of every value."""
    return min(labels) >= 10 * max([1, *map(abs, values)])


def may_be_identifiers(cells: list[str], values: list[float]) -> bool:
    """Whether the numeric `cells` of a table's first row or column are integers that are unlike its other `values`."""
    labels = [parse_number(cell) for cell in cells]
    if not (labels and values and all(label >= 0 and label.is_integer() for label in labels)):
        return False
    if len(labels) == 1:
        is_year = has_fractions(values) and labels[0] >= MIN_YEAR
        return cells[0].isdecimal() and (is_out_of_scale(labels, values) or is_year)
    # Zeros after the first entry, as in 2, 0, 0, are typical of a triangular or diagonal matrix.
    distinct_count = len(set(labels))
    is_varying = distinct_count > 1 and (0 not in labels[1:] or distinct_count == len(labels) > 2)
    return is_out_of_scale(labels, values) or (has_fractions(values) and is_varying)


def may_be_header(row: Row, later_rows: list[Row], columns: list[int]) -> bool:
    """Whether the numeric cells of `row` in `columns` may be names, such as years or pandas' default 0, 1, 2."""
    names = [row.cells[i] for i in columns]
    if not all(map(str.isdecimal, names)) or len(set(names)) < len(names):
        return False
    if names[:1] == ["0"] and is_default_labels(names):
        # Only the next 20 rows are compared: a 0 above many integers is a value, even if fractions follow.
        return len(names) > 2 or has_fractions(parse_values(later_rows[:20], columns))
    return may_be_identifiers(names, parse_values(later_rows, columns))


def _normalize_label(label: str) -> str | float:
    # pandas may write one tenor as both 1 and 1.0.
    return parse_number(label) if is_number(label) else unicodedata.normalize("NFKC", label).casefold()


def _normalize_labels(labels: list[str]) -> set[str | float]:
    return set(map(_normalize_label, labels))


def find_matrix_header(rows: list[Row]) -> tuple[int, list[str]] | None:
    """Return the index and names of a header that has an empty corner cell or repeats the row labels.

    Such a header is unambiguous, so its names may be numbers.
    """
    column_count = max((row.trimmed_length for row in rows[1:]), default=0)
    for index, row in enumerate(rows[:-1]):
        labels = [later_row.cells[0] for later_row in rows[index + 1 :]]
        has_corner = row.trimmed_length >= column_count and not is_number(row.cells[0])
        names = row.cells[int(has_corner) : row.trimmed_length]
        if names and len(names) >= column_count - 1 and may_be_labels(names):
            is_repeated = len(names) > 1 and len(labels) > 1 and _normalize_labels(labels) <= _normalize_labels(names)
            if is_repeated and (has_corner or len(names) < column_count) and len(set(labels)) == len(labels):
                return index, names
            if row.numeric_columns and not row.cells[0] and (is_default_labels(names) or may_be_labels(labels)):
                return index, names
        if row.numeric_columns:
            break
    return None


def is_default_labels(labels: list[str]) -> bool:
    """Whether the labels are the defaults of pandas or R: 0, 1, 2, or 1, 2, 3, or V1, V2, V3."""
    digits = [re.sub("^[VX]", "", label) for label in labels]
    return any(digits == [str(start + i) for i in range(len(labels))] for start in (0, 1))


def check_unique_labels(labels: list[str]) -> None:
    seen_keys = set()
    for number, label in enumerate(labels, 1):
        key = _normalize_label(label)
        if not label or key in seen_keys:
            description = f"{label[:40]!r}, a duplicate" if label else "empty"
            raise ValueError(f"label {number} is {description}; labels must be unique and non-empty")
        seen_keys.add(key)


def match_labels(labels: list[str], reference: list[str], source_names: str) -> tuple[list[int] | slice, list[str]]:
    """Return the index that sorts `labels` into the order of `reference`, and the labels of the result."""
    if not (labels and reference):
        return slice(None), reference or labels
    indices = {_normalize_label(label): i for i, label in enumerate(labels)}
    unmatched_keys = set(indices) ^ _normalize_labels(reference)
    if not unmatched_keys:
        return [indices[_normalize_label(label)] for label in reference], reference
    for candidate, other in (labels, reference), (reference, labels):
        if is_default_labels(candidate) and (is_default_labels(other) or not all(map(is_number, other))):
            return slice(None), other
    label = next(label for label in reference + labels if _normalize_label(label) in unmatched_keys)
    raise ValueError(f"{source_names} must have the same labels, but only one of them has {label[:40]!r}")


def align_by_labels(arrays: dict[str, LabelledArray]) -> dict[str, Array]:
    """Return each field's values in the order of a labelled matrix, or else of the first labelled vector."""
    aligned_arrays = {}
    reference: list[str] = []
    reference_field = ""
    for field in sorted(arrays, key=lambda field: -arrays[field].values.ndim):
        values, labels = arrays[field]
        if labels:
            index, reference = match_labels(labels, reference, f"--{reference_field} and --{field}")
            values = values[index]
            reference_field = reference_field or field
        aligned_arrays[field] = values
    if reference:
        preview = ", ".join(repr(label[:40]) for label in reference[:8]) + (", ..." if len(reference) > 8 else "")
        logger = logging.getLogger("gaussstream")
        logger.info("%d labels, in the order of --%s: %s", len(reference), reference_field, preview)
    return aligned_arrays

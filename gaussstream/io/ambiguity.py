"""Checks that a table's first row and its numeric columns contain values, and not numeric labels.

No check drops a cell. Each raises an error that names the flag for either interpretation, unless that flag is set.
"""

import itertools
import re

from .cells import is_number, parse_number
from .labels import (
    MIN_YEAR,
    has_fractions,
    is_default_labels,
    is_increasing,
    is_out_of_scale,
    may_be_header,
    may_be_identifiers,
    may_be_labels,
    parse_values,
)
from .table import Table, TextOptions, build_header_error, is_text

_IDENTIFIER = re.compile(r"[0-9]{4,}")


def check_first_row(table: Table, options: TextOptions) -> None:
    first_row, *later_rows = table.first_rows
    columns = [i for i in first_row.numeric_columns if i >= table.label_column_count]
    if options.skip_rows == first_row.line_number - 1 or not may_be_header(first_row, later_rows, columns):
        return
    if not (table.column_names and all(table.value_names)):  # A title padded with delimiters is not a header.
        raise build_header_error(first_row)
    # The names may still be a title, so years under them are ambiguous.
    numbers = [parse_number(first_row.cells[i]) for i in columns]
    may_be_years = not table.label_column_count and min(numbers) >= MIN_YEAR
    if may_be_years and is_out_of_scale(numbers, parse_values(later_rows, columns)):
        raise build_header_error(first_row)


def _is_numbered_series(names: list[str]) -> bool:
    """Whether the first two names are like f1 and f2. Default names, such as V1 and V2, do not describe a column."""
    prefixes = {name.rstrip("0123456789") for name in names[:2]}
    return len(prefixes) == 1 and "" not in prefixes and not is_default_labels(names)


def _has_constant_step(cells: list[str]) -> bool:
    if not (all(map(str.isdecimal, cells)) and is_increasing(cells)):
        return False
    return len({current - previous for previous, current in itertools.pairwise(map(parse_number, cells))}) == 1


def _may_be_row_labels(table: Table, cells: list[str], may_have_line_numbers: bool) -> bool:
    if len(cells) > 2 and may_have_line_numbers and _has_constant_step(cells):
        return True
    values = parse_values(table.first_rows, table.value_columns[1:])
    is_identifiers = may_be_identifiers(cells, values)
    if table.label_column_count or _is_numbered_series(table.value_names):
        return is_identifiers and is_out_of_scale([parse_number(cell) for cell in cells], values)
    is_named_index = any(table.value_names) and len(cells) > 1 and may_be_labels(cells)
    return is_identifiers or is_named_index or (len(cells) > 2 and is_default_labels(cells))


def _describe_column(table: Table, column: int) -> str:
    return f"column {column + 1} ({', '.join(repr(row.get_cell(column)[:20]) for row in table.first_rows[:3])})"


def _check_first_column(table: Table, may_have_line_numbers: bool) -> None:
    column = table.label_column_count
    cells = [row.get_cell(column) for row in table.first_rows]
    hint = f"pass --label-columns {column + 1} if the column contains row labels"
    if all(map(is_number, cells)):
        if _may_be_row_labels(table, cells, may_have_line_numbers):
            raise ValueError(
                f"{_describe_column(table, column)} may be labels or values: "
                f"{hint}, or --label-columns {column} if it contains values"
            )
    elif all(cells) and all(map(str.isdecimal, filter(is_number, cells))):  # Identifiers mix, as 7203 and AAPL do.
        row = next(row for row in table.first_rows if not is_number(row.get_cell(column)))
        raise row.build_error(f"column {column + 1} is {row.get_cell(column)[:40]!r}; expected a number: {hint}")


def _check_later_columns(table: Table) -> None:
    rows = table.first_rows
    candidates = {i for i in table.value_columns if all(_IDENTIFIER.fullmatch(row.get_cell(i)) for row in rows)}
    values = parse_values(rows, [i for i in table.value_columns if i not in candidates])
    if len(rows) < 2 or not candidates or not has_fractions(values):
        return
    column = min(candidates)
    if is_out_of_scale(parse_values(rows, [column]), values):
        raise ValueError(
            f"{_describe_column(table, column)} may be labels or values: move it to the left of the values "
            f"if it contains row labels, or pass --label-columns {table.label_column_count} if it contains values"
        )


def check_columns(table: Table, options: TextOptions, may_have_line_numbers: bool = False) -> None:
    if options.label_columns is None and len(table.value_columns) > 1:
        _check_first_column(table, may_have_line_numbers)
        _check_later_columns(table)


def reject_text_columns(table: Table) -> None:
    """This check applies only where every value column is read."""
    for column in table.value_columns[1:]:
        if len(table.first_rows) > 1 and all(is_text(row.get_cell(column)) for row in table.first_rows):
            raise ValueError(
                f"{_describe_column(table, column)} contains text; expected numbers: "
                "delete it, or move it to the left of the values if it contains row labels"
            )

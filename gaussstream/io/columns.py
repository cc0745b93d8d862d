"""Reads the numbers in one column of a table, or in all of its value columns."""

import itertools
import logging
import re
from collections.abc import Iterator

from .ambiguity import check_columns, check_first_row, reject_text_columns
from .cells import Row, detect_decimal_mark
from .table import Table, TextOptions

ALL_COLUMNS = "all"
_SUMMARY_LABEL = re.compile(r"((grand |sub)?totals?|sum(me)?|mean|average|median):?", re.I)


def _find_numeric_column(table: Table) -> int:
    columns = sorted({i for row in table.first_rows for i in row.numeric_columns if i in table.value_columns})
    if len(columns) == 1:
        return columns[0]
    names = table.column_names
    choices = ", ".join(repr(names[i][:40]) if names and names[i] else str(i + 1) for i in columns[:8])
    raise ValueError(
        f"the table has {len(columns)} numeric columns; expected 1: select with --column ({choices}, or {ALL_COLUMNS})"
    )


def _find_column(table: Table, selector: str) -> int:
    matches = [i for i, name in enumerate(table.column_names) if name.casefold() == selector.strip().casefold()]
    if len(matches) > 1:
        raise ValueError(f"--column {selector[:40]!r} matches {len(matches)} columns: pass a 1-based column number")
    if matches:
        return matches[0]
    if selector.isdecimal() and 1 <= int(selector) <= table.column_count:
        return int(selector) - 1
    if table.column_names:
        hint = "the header has " + ", ".join(repr(name[:40]) for name in table.column_names[:8])
    else:
        hint = "no line above the data has one name for each column"
    raise ValueError(
        f"--column is {selector[:40]!r}; expected a header name or a number from 1 to {table.column_count}: {hint}"
    )


def _select_columns(table: Table, selector: str | None, options: TextOptions) -> range:
    if selector == ALL_COLUMNS:
        if ALL_COLUMNS in map(str.casefold, table.column_names) and table.column_count > 1:
            raise ValueError(
                f"--column {ALL_COLUMNS} is ambiguous, because a column is named {ALL_COLUMNS!r}: "
                "pass its number, or rename it to read every column"
            )
        reject_text_columns(table)
        check_columns(table, options, may_have_line_numbers=True)
        return table.value_columns
    if selector is not None and options.label_columns is not None:
        raise ValueError(f"--label-columns has no effect with --column {selector[:40]}")
    column = _find_numeric_column(table) if selector is None else _find_column(table, selector)
    return range(column, column + 1)


def build_row_length_error(table: Table, row: Row) -> ValueError:
    return row.build_error(
        f"the row has {row.trimmed_length} cells; expected {table.column_count} (see --decimal and --skip-rows)"
    )


def reject_summary_row(row: Row) -> None:
    if _SUMMARY_LABEL.fullmatch(row.cells[0]):
        raise row.build_error(f"the label {row.cells[0]!r} indicates a summary row; expected data: remove the row")


def read_numbers(table: Table, selector: str | None, options: TextOptions) -> Iterator[tuple[Row, float]]:
    """Yield each number with its row, in row-major order.

    `selector` is a column name, a 1-based column number, ALL_COLUMNS, or None for the only numeric column.
    """
    check_first_row(table, options)
    columns = _select_columns(table, selector, options)
    decimal_mark = options.decimal or detect_decimal_mark(table.first_rows, columns)
    selection = f"columns {columns.start + 1} to {columns.stop}" if len(columns) > 1 else f"column {columns.stop}"
    logging.getLogger("gaussstream").info("reading %s from line %d", selection, table.first_rows[0].line_number)
    for row, next_row in itertools.pairwise(itertools.chain(table.rows, [None])):
        assert row
        if any(row.cells[table.column_count :]):
            raise build_row_length_error(table, row)
        if selector == ALL_COLUMNS and next_row is None and row.trimmed_length > columns.start:
            columns = range(columns.start, row.trimmed_length)  # The last line of a wrapped list may be short.
        elif table.is_space_delimited and len(row.cells) < table.column_count:
            raise build_row_length_error(table, row)
        if columns.start:
            reject_summary_row(row)
        for column in columns:
            yield row, row.parse_cell(column, decimal_mark)

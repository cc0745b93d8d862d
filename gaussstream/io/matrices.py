"""Reads a vector or a matrix, with its labels, from a table, a .npy file or a MatrixMarket file."""

import io
import itertools
import math

import numpy as np

from gaussstream_client.core.fields import FIELDS, Array

from .ambiguity import check_columns, check_first_row, reject_text_columns
from .cells import Row, detect_decimal_mark
from .columns import build_row_length_error, reject_summary_row
from .labels import LabelledArray, check_unique_labels, match_labels
from .matrix_market import is_matrix_market, read_matrix_market
from .samples import is_npy, read_binary_values, read_npy_header
from .table import Table, TextOptions, open_table


def read_array(file: io.BufferedReader, ndim: int) -> LabelledArray | None:
    """Read the array in a .npy or MatrixMarket file. Return None if the file has neither format."""
    if is_matrix_market(file):
        values = read_matrix_market(file)
    elif is_npy(file):
        shape, is_fortran_order, dtype = read_npy_header(file)
        values = np.concatenate([np.empty(0, dtype), *read_binary_values(file, dtype, math.prod(shape))])
        values = values.reshape(shape, order="F" if is_fortran_order else "C")
    else:
        return None
    is_vector = ndim == 1 and values.ndim == 2 and 1 in values.shape
    return LabelledArray(values.ravel() if is_vector else values, [])


class _LoadedTable:
    """All rows of a table in memory, with the labels separated from the value columns."""

    def __init__(self, table: Table, options: TextOptions) -> None:
        self.rows = list(table.rows)
        self.table = table
        self.options = options
        longest_row = max(self.rows, key=lambda row: row.trimmed_length)
        column_count = max(longest_row.trimmed_length, table.column_count)
        if column_count > table.column_count and (table.heading_rows or table.column_names):
            raise build_row_length_error(table, longest_row)
        if table.heading_rows and not table.is_space_delimited:
            header = table.heading_rows[-1]
            if header.trimmed_length > column_count:
                raise header.build_error(f"the header has {header.trimmed_length} names for {column_count} columns")
        self.columns = range(table.label_column_count, column_count)
        self.column_names = table.value_names if any(table.value_names) else []
        labels = [" ".join(row.cells[: table.label_column_count]).strip() for row in self.rows]
        self.row_labels = labels if any(labels) else []
        if len(self.rows) > 1:
            for row in self.rows:
                reject_summary_row(row)

    def parse_cells(self, columns_by_row: list[range] | None = None) -> Array:
        """Parse the selected columns of each row, or by default all value columns. Other cells become NaN."""
        decimal_mark = self.options.decimal or detect_decimal_mark(self.rows[:100], self.columns)
        values = np.full((len(self.rows), len(self.columns)), np.nan)
        for row, columns, out in zip(self.rows, columns_by_row or [self.columns] * len(self.rows), values, strict=True):
            out[columns.start - self.columns.start : columns.stop - self.columns.start] = [
                row.parse_cell(column, decimal_mark) for column in columns
            ]
        return values

    def build_shape_error(self, expected_shape: str) -> ValueError:
        line_number = self.rows[0].line_number
        column_number = self.columns.start + 1
        return ValueError(
            f"the table has {len(self.rows)} rows and {len(self.columns)} value columns from line {line_number}; "
            f"it must be {expected_shape}. Pass --skip-rows {line_number} if line {line_number} is a header, "
            f"and --label-columns {column_number} if column {column_number} contains row labels"
        )


def _reject_missing_rows(rows: list[Row]) -> None:
    """In a single column, a missing value is a blank line."""
    steps = [next_row.line_number - row.line_number for row, next_row in itertools.pairwise(rows)]
    min_step = min(steps, default=1)
    for row, step in zip(rows, steps, strict=False):
        if step > min_step:
            raise ValueError(
                f"line {row.line_number + 1} has no value; expected a number: add the value, or remove the line"
            )


def _parse_vector(loaded: _LoadedTable, field: str) -> LabelledArray:
    names = [name.casefold() for name in loaded.column_names]
    if len(names) > 1 and names.count(field) == 1:
        if not loaded.row_labels and names[0] not in FIELDS and loaded.options.label_columns is None:
            loaded.row_labels = [row.get_cell(loaded.columns[0]) for row in loaded.rows]
        column = loaded.columns[names.index(field)]
        loaded.columns = range(column, column + 1)
    if len(loaded.columns) == 1:
        if field not in names:
            check_first_row(loaded.table, loaded.options)
        if not loaded.row_labels:
            _reject_missing_rows(loaded.rows)
        return LabelledArray(loaded.parse_cells()[:, 0], loaded.row_labels)
    if len(loaded.rows) > 1:
        reject_text_columns(loaded.table)
        raise loaded.build_shape_error(f"one row or one column, or have a column named {field!r}")
    check_columns(loaded.table, loaded.options)
    return LabelledArray(loaded.parse_cells()[0], loaded.column_names)


def _parse_symmetric_matrix(loaded: _LoadedTable) -> LabelledArray:
    columns = loaded.columns
    dimension = len(columns)
    reject_text_columns(loaded.table)
    if len(loaded.rows) != dimension:
        raise loaded.build_shape_error("square")
    triangle_columns = None
    if not any(row.get_cell(column) for i, row in enumerate(loaded.rows) for column in columns[i + 1 :]):
        triangle_columns = [columns[: i + 1] for i in range(dimension)]
    elif not any(row.get_cell(column) for i, row in enumerate(loaded.rows) for column in columns[:i]):
        triangle_columns = [columns[i:] for i in range(dimension)]
    check_unique_labels(loaded.row_labels)
    check_unique_labels(loaded.column_names)
    index, labels = match_labels(loaded.row_labels, loaded.column_names, "the rows and the columns")
    values = loaded.parse_cells(triangle_columns)[index]
    values = np.where(np.isnan(values), values.T, values)
    if np.isnan(values).any():
        row, column = (labels[i][:40] for i in np.argwhere(np.isnan(values))[0])
        raise ValueError(
            f"entry ({row!r}, {column!r}) is missing; a triangular table must list its rows in the order of its columns"
        )
    return LabelledArray(values, labels)


def _parse_rectangular_matrix(loaded: _LoadedTable) -> LabelledArray:
    reject_text_columns(loaded.table)
    check_first_row(loaded.table, loaded.options)
    check_columns(loaded.table, loaded.options)
    return LabelledArray(loaded.parse_cells(), loaded.row_labels)


def read_table(
    file: io.BufferedReader, options: TextOptions, field: str, ndim: int, is_symmetric: bool
) -> LabelledArray:
    with open_table(file, options) as table:
        loaded = _LoadedTable(table, options)
    if is_symmetric:
        return _parse_symmetric_matrix(loaded)
    array = _parse_vector(loaded, field) if ndim == 1 else _parse_rectangular_matrix(loaded)
    check_unique_labels(array.labels)
    return array

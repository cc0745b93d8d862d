"""Splits lines of text into rows of cells, and parses cells as numbers."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

# Fortran may write D for E, and omits the letter before a three-digit exponent.
_NUMBER = re.compile(r"([-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+))(?:[ED]([-+−]?\d+))?|([-+]?\d*\.\d+)([-+]\d{3})", re.A | re.I)
_GROUPED_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"\s*(#(\s|$)|```)")  # The # needs white space after it, because #N/A is a missing value.
_QUOTED_TEXT = re.compile(r'"[^"]*"')


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def parse_number(cell: str) -> float:
    """Parse a numeric cell that has either decimal mark."""
    return Row(0, [cell]).parse_cell(0, "," if "," in cell else ".")


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


class Row(NamedTuple):
    line_number: int
    cells: list[str]

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def numeric_columns(self) -> list[int]:
        return [i for i, cell in enumerate(self.cells) if is_number(cell)]

    @property
    def trimmed_length(self) -> int:
        """The cell count, excluding trailing empty cells."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)

    def parse_cell(self, column: int, decimal_mark: str) -> float:
        cell = self.get_cell(column)
        match = _NUMBER.fullmatch(cell)
        if not match:
            description = repr(cell[:40]) if cell else "empty"
            raise self.build_error(f"column {column + 1} is {description}; expected a number")
        if ("," if decimal_mark == "." else ".") in cell:
            raise self.build_error(
                f"column {column + 1} is {cell[:40]!r}; expected the decimal mark {decimal_mark!r} (see --decimal)"
            )
        mantissa_and_exponent = filter(None, match.groups())
        return float("e".join(mantissa_and_exponent).replace(",", ".").replace("−", "-"))

    def build_error(self, message: str) -> ValueError:
        return ValueError(f"line {self.line_number}: {message}")


def split_rows(lines: Iterable[str], delimiter: str, first_line_number: int = 1) -> Iterator[Row]:
    """Yield the rows that are neither blank nor comments. A space as `delimiter` matches any run of white space."""

    def normalize_line(line: str) -> str:
        if is_comment(line):
            return ""
        return (" ".join(line.split()) if delimiter == " " else line).strip(" \n\x1a")

    reader = csv.reader(map(normalize_line, lines), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            row = Row(first_line_number - 1 + reader.line_num, [cell.strip() for cell in cells])
            if any(row.cells) or cells == [""]:  # pandas writes a missing value in a single column as "".
                yield row
    except csv.Error as error:
        raise ValueError(f"line {first_line_number - 1 + reader.line_num}: invalid CSV: {error}") from None


def _may_have_decimal_commas(lines: list[str]) -> bool:
    """Whether every comma is inside a number such as 0,25, and no number has a decimal point."""
    tokens = [token for line in lines for token in line.split()]
    if any("." in token and is_number(token) for token in tokens):
        return False
    return all(is_number(token) and not token.endswith(",") for token in tokens if "," in token)


def detect_delimiter(first_lines: Iterable[str], decimal_mark: str | None) -> str:
    """Only the second half of the numeric lines is inspected, because titles may contain other delimiters."""
    lines = [line for line in first_lines if not is_comment(line) and any(map(is_number, re.split(r'[;|,\s"]', line)))]
    lines = [_QUOTED_TEXT.sub('""', line).strip(" \n") for line in lines[(len(lines) - 1) // 2 :]]

    def is_frequent(delimiter: str) -> bool:
        return 2 * sum(delimiter in line for line in lines) >= len(lines) > 0

    for delimiter in ";\t|":
        if is_frequent(delimiter):
            return delimiter
    comma_lines = [line for line in lines if "," in line]
    if not comma_lines:
        return " " if is_frequent(" ") else ","
    if decimal_mark == "." or not _may_have_decimal_commas(lines):
        return ","
    if decimal_mark == ",":
        return " "
    raise ValueError(
        f"the comma in {comma_lines[0][:40]!r} is ambiguous: "
        "pass --decimal , if it is a decimal mark, or --decimal . if it is a column delimiter"
    )


def detect_decimal_mark(rows: Sequence[Row], columns: Sequence[int]) -> str:
    """Return the decimal mark of the majority of the numbers in `columns`."""
    numbers = [(row, row.get_cell(i)) for row in rows for i in columns if is_number(row.get_cell(i))]
    comma_numbers = [(row, cell) for row, cell in numbers if "," in cell]
    if comma_numbers and all(_GROUPED_THOUSANDS.fullmatch(cell) for _, cell in comma_numbers):
        row, cell = comma_numbers[0]
        raise row.build_error(
            f"the comma in {cell!r} is ambiguous: "
            "pass --decimal , if it is a decimal mark, or remove it if it is a thousands separator"
        )
    return "," if len(comma_numbers) > sum("." in cell for _, cell in numbers) else "."

"""Parses delimited text from editors, spreadsheets, R and pandas as a table with a header and row labels.

The layout is inferred from the first lines. An ambiguous layout raises an error that names the flag to pass.
"""

import contextlib
import io
import itertools
import re
import statistics
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

from .cells import Row, detect_delimiter, is_comment, is_number, split_rows
from .labels import find_matrix_header, may_be_header
from .signatures import check_signature, check_text_format

_MAX_LOOKAHEAD_LINES = 1000
_MAX_LOOKAHEAD_CHARACTERS = 2**20
_MISSING_VALUE = re.compile(r"|-?(nan|#?n/?a|null|none|inf|infinity|[-?.])|#[A-Z/0]+[!?]|\*+", re.I)
_MALFORMED_NUMBER = re.compile(r".*(\d[.．]\d|\d,\d\d).*|\W*\d[\W\d]*")
_UNDERLINE = re.compile(r"[-=_+:| ]{2,}")


@dataclass(frozen=True)
class TextOptions:
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    label_columns: int | None = None


@dataclass(frozen=True)
class Table:
    column_names: list[str]  # An unnamed column has "". The list is empty if there is no header.
    label_column_count: int  # The leading columns contain the row labels.
    column_count: int  # This includes the label columns.
    is_space_delimited: bool  # If so, a missing cell shifts the later cells of its row.
    heading_rows: list[Row]  # These are the titles and the header.
    first_rows: list[Row]  # The layout was inferred from these data rows.
    rows: Iterator[Row]  # This yields every data row, including `first_rows`.

    @property
    def value_columns(self) -> range:
        return range(self.label_column_count, self.column_count)

    @property
    def value_names(self) -> list[str]:
        return self.column_names[self.label_column_count :]


def _decode_lines(file: BinaryIO, encoding: str | None) -> Generator[str, None, None]:
    try:
        text_file = io.TextIOWrapper(file, encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"--encoding is {str(encoding)[:40]!r}; expected a text encoding, such as utf-16") from None
    try:
        with text_file:
            for line in text_file:
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"the file is not valid {encoding or 'utf-8'}. For text, pass its encoding, such as --encoding utf-16 or "
            "--encoding cp1252. Export binary data as CSV or .npy; "
            "only the FILE of convert and check may contain raw floats, with --raw"
        ) from None


def _read_first_lines(lines: Iterator[str]) -> list[str]:
    first_lines = []
    character_count = 0
    for line in itertools.islice(lines, _MAX_LOOKAHEAD_LINES):
        first_lines.append(line)
        character_count += len(line)
        if character_count > _MAX_LOOKAHEAD_CHARACTERS and len(first_lines) > 3:
            break
    return first_lines


def is_text(cell: str) -> bool:
    return not (is_number(cell) or _MISSING_VALUE.fullmatch(cell))


def _is_underline(row: Row) -> bool:
    return _UNDERLINE.fullmatch("".join(row.cells)) is not None


def build_header_error(row: Row) -> ValueError:
    return row.build_error(
        f"{' '.join(row.cells)[:40]!r} may be a header or data: "
        f"pass --skip-rows {row.line_number} if it is a header, or --skip-rows {row.line_number - 1} if it is data"
    )


def _is_header_without_corner(row: Row, later_rows: list[Row], columns: list[int]) -> bool:
    """Whether `row` has numeric names for all `columns` except the row labels, and so is too short to be data."""
    is_triangle_apex = len(row.cells) == 1 and row.cells != ["0"]
    is_short = row.numeric_columns == columns[:-1] == list(range(len(row.cells)))
    if is_triangle_apex or not (is_short and _has_row_labels(later_rows)):
        return False
    return may_be_header(Row(row.line_number, ["", *row.cells]), later_rows, columns[1:])


def _find_data_start(rows: list[Row], options: TextOptions) -> int:
    """Return the index of the first row that has a number, and no text, in the numeric columns of a typical row."""
    numeric_rows = [row for row in rows if row.numeric_columns]
    if not numeric_rows:
        example = f": line {rows[-1].line_number} is {' '.join(rows[-1].cells)[:40]!r}" if rows else ""
        raise ValueError(f"the file contains no numbers; expected at least 1{example}")
    typical_row = max(numeric_rows[len(numeric_rows) // 2 :][:20], key=lambda row: len(row.numeric_columns))
    columns = typical_row.numeric_columns
    columns = [i for i in columns if i >= (options.label_columns or 0)] or columns

    def is_data(row: Row) -> bool:
        cells = [row.get_cell(i) for i in columns]
        return any(map(is_number, cells)) and not any(map(is_text, cells))

    def may_be_data(row: Row) -> bool:
        cells = [row.get_cell(i) for i in columns]
        number_count = sum(is_number(cell) or bool(_MALFORMED_NUMBER.fullmatch(cell)) for cell in cells)
        if _is_underline(row):
            return False
        if len(row.cells) == len(typical_row.cells):
            return number_count > 0 or not any(map(is_text, cells))
        return 2 * number_count > sum(map(bool, cells))

    data_start = next(i for i, row in enumerate(rows) if is_data(row))
    if _is_header_without_corner(rows[data_start], rows[data_start + 1 :], columns):
        return data_start + 1
    ambiguous_start = data_start
    while ambiguous_start and may_be_data(rows[ambiguous_start - 1]):
        ambiguous_start -= 1
    if ambiguous_start == data_start or (ambiguous_start == 0 and options.skip_rows is not None):
        return ambiguous_start
    raise build_header_error(rows[ambiguous_start])


def _has_row_labels(data_rows: list[Row]) -> bool:
    """Whether the first column has distinct strings or integers, like the row labels of R and pandas."""
    cells = [row.cells[0] for row in data_rows]
    return len(set(cells)) == len(cells) and all(cell.isdecimal() or not is_number(cell) for cell in cells)


def _may_be_split_at_decimal_commas(data_rows: list[Row], delimiter: str) -> bool:
    return delimiter == "," and not any("." in cell or "," in cell for row in data_rows for cell in row.cells[1:])


def _parse_heading_names(cells: list[str], data_rows: list[Row], column_count: int, delimiter: str) -> list[str]:
    """Return a name for each column, or an empty list if the heading does not match the data and so is a title."""
    if cells[0].startswith("#"):
        return _parse_comment_names(delimiter.join(cells), column_count, delimiter)
    if len(cells) == column_count or (len(cells) > column_count and delimiter != " "):
        return cells[:column_count]
    omits_corner = len(cells) == column_count - 1 and _has_row_labels(data_rows)
    return ["", *cells] if omits_corner and not _may_be_split_at_decimal_commas(data_rows, delimiter) else []


def _parse_comment_names(line: str, column_count: int, delimiter: str) -> list[str]:
    """NumPy writes its header as a comment, whose delimiter may differ from that of the data."""
    for comment_delimiter in delimiter, ",", " ":
        for row in split_rows([line.strip().lstrip("#")], comment_delimiter):
            names = row.cells[1:] if len(row.cells) > column_count and not row.cells[0] else row.cells
            if len(names) == column_count and not row.numeric_columns:
                return names
    return []


def _find_skipped_headings(lines: list[str], data_rows: list[Row], delimiter: str) -> list[Row]:
    """Each line is split separately, because a title may contain an unbalanced quote."""
    rows = [row for line in lines for row in split_rows([line], delimiter)]
    return [row for row in rows if not row.numeric_columns or may_be_header(row, data_rows, row.numeric_columns)]


def _find_column_names(
    heading_rows: list[Row], heading_lines: list[str], data_rows: list[Row], column_count: int, delimiter: str
) -> list[str]:
    """The names are in the last heading above the data, or else in the last comment there."""
    headings = [row for row in heading_rows if not _is_underline(row)]
    comments = [line for line in heading_lines if is_comment(line) and re.search(r"\w", line)]
    names = _parse_heading_names(headings[-1].cells, data_rows, column_count, delimiter) if headings else []
    if comments and not names:
        names = _parse_comment_names(comments[-1], column_count, delimiter)
    return names


def _count_label_columns(names: list[str], data_rows: list[Row]) -> int:
    """Label columns precede the first numeric column. A first column that has no name also contains labels."""
    first_numeric_column = min(row.numeric_columns[0] for row in data_rows if row.numeric_columns)
    has_unnamed_index = len(names) > 1 and not names[0] and all(names[1:]) and _has_row_labels(data_rows)
    return max(first_numeric_column, int(has_unnamed_index))


def _parse_table(lines: Iterator[str], options: TextOptions) -> Table:
    skip_count = options.skip_rows or 0
    skipped_lines = list(itertools.islice(lines, skip_count))[-_MAX_LOOKAHEAD_LINES:]
    first_lines = _read_first_lines(lines)
    check_text_format(skipped_lines + first_lines)
    delimiter = detect_delimiter(first_lines, options.decimal)
    rows = split_rows(itertools.chain(first_lines, lines), delimiter, skip_count + 1)
    first_rows = list(itertools.islice(rows, len(first_lines)))
    if header := find_matrix_header(first_rows):
        heading_rows, data_rows = first_rows[: header[0] + 1], first_rows[header[0] + 1 :]
        names = ["", *header[1]]
        return Table(names, 1, len(names), delimiter == " ", heading_rows, data_rows, itertools.chain(data_rows, rows))
    data_start = _find_data_start(first_rows, options)
    data_rows = first_rows[data_start:]
    typical_length = statistics.mode(len(row.cells) for row in data_rows)
    column_count = min(typical_length, max(row.trimmed_length for row in data_rows))
    heading_rows = _find_skipped_headings(skipped_lines, data_rows, delimiter) + first_rows[:data_start]
    heading_line_count = data_rows[0].line_number - 1
    heading_lines = skipped_lines + first_lines[: heading_line_count - skip_count]
    names = _find_column_names(heading_rows, heading_lines, data_rows, column_count, delimiter)
    name_count = len(heading_rows[-1].cells) if data_start else 0
    if not names and 1 < name_count < column_count and _may_be_split_at_decimal_commas(data_rows, delimiter):
        raise heading_rows[-1].build_error(
            f"the header has {name_count} names for {column_count} columns. If commas are both delimiters and decimal "
            f"marks, save the file with semicolons; if this line is a title, pass --skip-rows {heading_line_count}"
        )
    label_count = _count_label_columns(names, data_rows)
    all_rows = itertools.chain(data_rows, rows)
    return Table(names, label_count, column_count, delimiter == " ", heading_rows, data_rows, all_rows)


@contextlib.contextmanager
def open_table(file: io.BufferedReader, options: TextOptions) -> Iterator[Table]:
    """The table reads its rows lazily from `file`, which is closed on exit."""
    check_signature(file)
    with contextlib.closing(_decode_lines(file, options.encoding)) as lines:
        table = _parse_table(lines, options)
        label_count = table.label_column_count if options.label_columns is None else options.label_columns
        if label_count >= table.column_count:
            raise ValueError(
                f"--label-columns is {label_count}; it must be less than the column count, {table.column_count}"
            )
        yield replace(table, label_column_count=label_count)

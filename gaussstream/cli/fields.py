"""Builds a stream's spec from flags and the files that they name. Only the command line reads fields from files."""

import os
import re
from argparse import Namespace
from collections import defaultdict
from typing import Any

from gaussstream.io.labels import LabelledArray, align_by_labels
from gaussstream.io.matrices import read_array, read_table
from gaussstream_client.core.fields import FIELDS, Spec, text

from .flags import TEXT_FLAGS, format_flag, reject_flags
from .manifest import read_fields
from .sources import parse_text_options, prefix_errors

FILE_FIELDS = [
    name for name, field in FIELDS.items() if field.type.from_text in (text.parse_numbers, text.parse_square_matrix)
]
_TEXT_FLAG_PREFIX = re.compile(f"--(?={'|'.join(TEXT_FLAGS).replace('_', '-')})")


def _select_text_flags(args: Namespace, field: str, has_data_file: bool) -> list[str]:
    """Return the attribute of `args` that supplies each text option of `field`.

    If the command has a FILE, the unprefixed flags apply only to that file.
    """
    return [
        f"{field}_{name}" if has_data_file or getattr(args, f"{field}_{name}") is not None else name
        for name in TEXT_FLAGS
    ]


def _read_field_files(args: Namespace, paths: dict[str, str]) -> dict[str, Any]:
    has_data_file = bool(getattr(args, "file", None))
    arrays: dict[str, LabelledArray] = {}
    paths_by_flag: defaultdict[str, set[str]] = defaultdict(set)
    for name, path in paths.items():
        field_type = FIELDS[name].type
        with prefix_errors(f"--{name} {path}"), open(path, "rb") as file:
            if array := read_array(file, field_type.axes):
                arrays[name] = array
                continue
            flags = _select_text_flags(args, name, has_data_file)
            for flag in flags:
                paths_by_flag[flag].add(path)
            for flag in "skip_rows", "label_columns":
                if getattr(args, flag) and len(paths_by_flag[flag]) > 1:
                    raise ValueError(
                        f"{format_flag(flag)} cannot apply to two tables: "
                        f"prefix it with a field name, as in {format_flag(f'{name}_{flag}')}"
                    )
            options = parse_text_options(args, flags)
            is_symmetric = field_type.from_text is text.parse_square_matrix
            try:
                arrays[name] = read_table(file, options, name, field_type.axes, is_symmetric)
            except ValueError as error:
                # The message must name the flags that apply to this file.
                if tuple(flags) != TEXT_FLAGS or len(set(paths.values())) > 1:
                    raise ValueError(_TEXT_FLAG_PREFIX.sub(f"--{name}-", str(error))) from None
                raise
    flags = [f"{field}_{name}" for field in FILE_FIELDS for name in TEXT_FLAGS]
    flags += [] if has_data_file else TEXT_FLAGS
    reject_flags(args, [flag for flag in flags if not paths_by_flag[flag]], "without a text table that it applies to")
    return align_by_labels(arrays)


def _parse_field_flags(args: Namespace) -> dict[str, Any]:
    fields = {}
    paths = {}
    for name, field in FIELDS.items():
        argument = getattr(args, name)
        if argument is None:
            continue
        try:
            fields[name] = field.type.from_text(name, argument)
        except ValueError as error:
            if name not in FILE_FIELDS:
                raise
            if not os.path.exists(argument):
                raise ValueError(
                    f"{error}; --{name} also accepts a path, but {argument[:200]!r} does not exist"
                ) from None
            paths[name] = argument
    return fields | _read_field_files(args, paths)


def build_spec(args: Namespace) -> Spec:
    fields = _parse_field_flags(args)
    if not args.spec:
        return Spec(fields)
    stored_fields = read_fields(args.spec)
    for name in fields:
        if name != "position" and stored_fields.get(name) is not None:
            raise ValueError(f"--{name} is also set by --spec {args.spec}; only --position can override a stored field")
    with prefix_errors(args.spec):
        return Spec(stored_fields | fields)

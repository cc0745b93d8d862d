"""Detects unsupported file formats, so that the error can name a conversion to a supported format."""

import io
import re

_MAT_5_SIGNATURE = re.compile(rb"MATLAB \d\.\d MAT-file")  # Version 7.3 has this header too.
_MAT_4_SIGNATURE = re.compile(rb"[\0-\x34]\0{3}.{8}[\0\1]\0{3}.\0{3}[A-Za-z]", re.S)  # It matches the variable header.
_MAT_HINT = "export one variable with `save A.txt A -ascii -double`, after `A = full(A)` if it is sparse"
_MAT_DESCRIPTION = (
    f"a MATLAB .mat file: {_MAT_HINT}. Without MATLAB, a dense variable of a file before version 7.3 converts with "
    "`numpy.save('A.npy', scipy.io.loadmat('A.mat')['A'])`"
)
_DESCRIPTIONS = {
    _MAT_5_SIGNATURE: _MAT_DESCRIPTION,
    _MAT_4_SIGNATURE: _MAT_DESCRIPTION,
    re.compile(rb"PK\x03\x04"): "a ZIP archive, such as .xlsx or .npz: save the sheet as CSV, or the array as .npy",
    re.compile(rb"\x1f\x8b"): "compressed with gzip: decompress it first",
}
_OCTAVE_TYPE = re.compile(r"^# name: .*\n# type: (?:global )?(.*)", re.M)


def check_signature(file: io.BufferedReader, is_raw: bool = False) -> None:
    """Raw floats can match a short signature by coincidence, so only the longest signature applies to them."""
    for signature in [_MAT_5_SIGNATURE] if is_raw else _DESCRIPTIONS:
        if signature.match(file.peek()):
            raise ValueError(f"the file is {_DESCRIPTIONS[signature]}")


def check_text_format(first_lines: list[str]) -> None:
    """Reject text whose indices or separate variables would parse as one table."""
    text = "".join(first_lines)
    if "%matrixmarket" in text.lower():
        raise ValueError("a MatrixMarket file must be ASCII or UTF-8 text that starts with %%MatrixMarket")
    variable_types = _OCTAVE_TYPE.findall(text)
    if variable_types not in ([], ["matrix"], ["scalar"]):
        description = ", ".join(variable_types[:4])[:80]
        raise ValueError(f"the Octave file contains {description!r}; expected one full matrix: {_MAT_HINT}")

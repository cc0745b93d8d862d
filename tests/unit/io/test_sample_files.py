"""Each variant of one sample file either parses to the same values, or raises an error that names the cause."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

from gaussstream import uniform_to_normal
from gaussstream.io.cells import parse_number
from tests.support.helpers import assert_bitwise_equal, run_cli
from tests.unit.cli.helpers import run_in_process

UNIFORMS = np.random.default_rng(1).uniform(-1, 1, 40).round(4)
EXPECTED_NORMALS = uniform_to_normal(UNIFORMS, seed=1)


def format_lines(pattern="{u}", end="\n"):
    return "".join(pattern.format(u=u, c=str(u).replace(".", ","), i=i) + end for i, u in enumerate(UNIFORMS))


def encode_savetxt(array, **options):
    np.savetxt(file := io.BytesIO(), array, **options)
    return file.getvalue()


def format_table(pattern, delimiter=" ", column_count=10):
    rows = [
        delimiter.join(map(str, UNIFORMS[start : start + column_count]))
        for start in range(0, UNIFORMS.size, column_count)
    ]
    return "".join(pattern.format(i=i, row=row) + "\n" for i, row in enumerate(rows))


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def run_convert(content, flags=""):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    run_in_process("convert", "input", "--seed", 1, "-o", "out.npy", *flags.split())
    return np.load("out.npy")


VALID_FILES = {
    "plain": (format_lines(), ""),
    "no trailing newline": (format_lines().rstrip(), ""),
    "header": ("u\n" + format_lines(), ""),
    "BOM and CRLF line endings": ("\ufeffu\r\n" + format_lines(end="\r\n") + "\x1a", ""),
    "bom without header": ("\ufeff" + format_lines(), ""),
    "CR line endings": (format_lines(end="\r"), ""),
    "title and blanks": ("Run 7, 3 March\n\nu\n" + format_lines(end="\n\n"), ""),
    "comments": ("# seed 4\n" + format_lines(), ""),
    "spaces": (format_lines("  {u} \t"), ""),
    "quoted": ('"u"\n' + format_lines('"{u}"'), ""),
    "scientific": (format_lines("{u:.6E}"), ""),
    "typographic minus": (format_lines().replace("-", "−"), ""),
    "empty columns": ("u,,\n" + format_lines("{u},,") + ",,\n", ""),
    "labels": ("name,u\n" + format_lines("row {i},{u}"), ""),
    "by name": ("i,U\n" + format_lines("{i},{u}"), "--column u"),
    "by number": (format_lines("{i}\t{u}"), "--column 2"),
    "aligned": (format_lines("{i:4} {u:10}"), "--column 2"),
    "semicolons": ("sep=;\ni;u\n" + format_lines("{i};{c}"), "--column u"),
    "quoted decimal commas": ("i,u\n" + format_lines('{i},"{c}"'), "--column u"),
    "decimal commas": (format_lines("{c}"), "--decimal ,"),
    "pandas": ("0\n" + format_lines(), "--skip-rows 1"),
    "utf-16": (format_lines().encode("utf-16"), "--encoding utf-16"),
    "cp1252": (("Größe\n" + format_lines()).encode("cp1252"), "--encoding cp1252"),
    "header in a comment": (encode_savetxt(np.c_[UNIFORMS, -UNIFORMS], header="bad good"), "--column bad"),
    "second name in a comment": (
        encode_savetxt(np.c_[-UNIFORMS, UNIFORMS], header="made today\nbad good"),
        "--column good",
    ),
    "comment with commas": (encode_savetxt(np.c_[UNIFORMS, -UNIFORMS], header="a,b", delimiter=","), "--column a"),
    "comment with other separators": (
        encode_savetxt(np.c_[UNIFORMS, -UNIFORMS], header="a, b", delimiter="\t"),
        "--column a",
    ),
    "comment without a space": ("#a b\n" + format_lines("{u} {i}"), "--column a"),
    "comment that is not a header": ("# 2 columns\n" + format_lines("{i} {u}"), "--column 2"),
    "comment under the header": ("i u\n# u i\n" + format_lines("{i} {u}"), "--column u"),
    "R write.table": ('"x"\n' + format_lines('"{i}" {u}'), ""),
    "R write.table by name": ('"x" "y"\n' + format_lines('"{i}" {u} 0.5'), "--column x"),
    "R write.csv": ('"","x"\n' + format_lines('"{i}",{u}'), ""),
    "R with decimal commas": ('"x"\n' + format_lines('"{i}" {c}'), "--decimal ,"),
    "pandas with its index": (",0\n" + format_lines("{i},{u}"), ""),
    "dashes": ("u\n------\n" + format_lines(), ""),
    "dashes under names": ("i    u\n--- ---\n" + format_lines("{i} {u}"), "--column u"),
    "markdown": ("| i | u |\n|--:|:--|\n" + format_lines("| {i} | {u} |"), "--column u"),
    "fortran D": (format_lines("{u:.6E}").replace("E", "D"), ""),
    "fortran without E": (format_lines("{u:.4f}+000"), ""),
    "skipped title": ("My run\n" + format_lines("{i} {u} 0.5"), "--column 2 --skip-rows 1"),
    "skipped title above a header": ('Run 1.5, "x\ni,u\n' + format_lines("{i},{u}"), "--column u --skip-rows 1"),
    "skipped header": ("i,u\n" + format_lines("{i},{u}"), "--column u --skip-rows 1"),
    "skipped data": ("2,0.5\n" + format_lines("{i},{u}"), "--column 2 --skip-rows 1"),
    "ten per line": (format_table("{row}"), "--column all"),
    "short last line": ("Table 1 of deviates\n\n" + format_table("{row}", column_count=13), "--column all"),
    "one line": (format_table("{row}", ",", 40), "--column all"),
    "numbered lines": (format_table("{i:04} {row}"), "--column all --label-columns 1"),
    "markdown fence": ("```csv\nu\n" + format_lines() + "```\n", ""),
    "pandas without an index label": ("0,1,2,3\n" + format_table("{i},{row}", ",", 4), "--column all"),
    "labelled table": (",a,b,c,d\n" + format_table("row {i},{row}", ",", 4), "--column all"),
    "pandas table": (",0,1,2,3\n" + format_table("{i},{row}", ",", 4), "--column all"),
    "all columns of a single column": (format_lines(), "--column all"),
    "all columns of an npy": (encode_npy(UNIFORMS.reshape(2, 4, 5)), "--column all"),
    "all columns of an npy in Fortran order": (
        encode_npy(np.asfortranarray(UNIFORMS.reshape(2, 4, 5))),
        "--column all",
    ),
    "raw": (UNIFORMS.tobytes(), "--raw"),
    "npy": (encode_npy(UNIFORMS), ""),
    "big-endian npy": (encode_npy(UNIFORMS.astype(">f8")), ""),
    "npy table": (encode_npy(np.column_stack([-UNIFORMS, UNIFORMS])), "--column 2"),
    "npy in Fortran order": (encode_npy(np.array([-UNIFORMS, UNIFORMS]).T), "--column 2"),
}
INVALID_FILES = {
    "decimal commas": (format_lines("{c}"), "--decimal"),
    "two columns": (format_lines("{i},{u}"), "--column"),
    "pandas": ("0\n" + format_lines(), "--skip-rows 1"),
    "utf-16": (format_lines().encode("utf-16"), "--encoding"),
    "unit interval": ("".join(f"{abs(u)}\n" for u in UNIFORMS), "--range 0 1"),
    "out of range": (format_lines() + "1.5\n", "line 41: 1.5 is outside .* --range"),
    "nan": (format_lines() + "NaN\n", "line 41"),
    "malformed first value": ("0.5x\n" + format_lines(), "line 1"),
    "missing first value": ("u\n#N/A\n" + format_lines(), "line 2"),
    "missing value": ("name,u\n" + format_lines("a,{u}") + "b,\n", "line 42: column 2 is empty"),
    "missing value as pandas writes it": (
        "u\n" + format_lines() + '""\n' + format_lines(),
        "line 42: column 1 is empty",
    ),
    "mixed marks": (format_lines("a;{u}") + "a;0,5\n", "line 41.*decimal mark"),
    "total": ("name,u\n" + format_lines("a,{u}") + "Total,0.3\n", "summary"),
    "several malformed first values": ("u\n(0.5)\n(0.25)\n" + format_lines(), "line 2"),
    "first row partly malformed": ("0.5,abc\n" + format_lines("{u},{u}"), "line 1.*--skip-rows 1"),
    "missing first labelled value": ("name,u\na,\n" + format_lines("b,{u}"), "line 2"),
    "decimal commas between commas": ("i,u\n" + format_lines("{i},{c}"), "semicolons"),
    "comment with too many names": ("# my bad good\n" + format_lines("{u} {u}"), "one name for each", "--column bad"),
    "short line within a table": (format_table("{row}") + "0.5\n" + format_table("{row}"), "line 5", "--column all"),
    "gap within a table": (format_table("{row}", ",", 2) + ",0.5\n", "line 21: column 1 is empty", "--column all"),
    "column named all": ("all,b\n" + format_lines("{u},{u}"), "is named 'all'", "--column all"),
    "raw without the flag": (UNIFORMS.tobytes(), "--raw"),
    "truncated raw": (UNIFORMS.tobytes()[:-3], "317 bytes; expected a multiple of 8", "--raw"),
    "empty": ("", "no numbers"),
    "header only": ("u\n", "no numbers"),
    "spreadsheet": (b"PK\x03\x04\x14\x00\xff\xfe", "CSV"),
    "truncated npy": (encode_npy(UNIFORMS)[:-3], "317 bytes; expected 320"),
    "npy of objects": (encode_npy(UNIFORMS.astype(object)), "dtype is object"),
    "npy with nan": (encode_npy(np.append(UNIFORMS, np.nan)), "index 40"),
}


@pytest.mark.parametrize("case", VALID_FILES)
def test_a_variant_parses_to_the_same_values(case):
    assert_bitwise_equal(run_convert(*VALID_FILES[case]), EXPECTED_NORMALS)


@pytest.mark.parametrize("case", INVALID_FILES)
def test_the_error_names_the_cause(case):
    content, message, *flags = INVALID_FILES[case]
    with pytest.raises(ValueError, match=message):
        run_convert(content, *flags)


@settings(max_examples=500)
@given(
    st.text('01.,;-e \t\n\r"#x|\0', max_size=30) | st.binary(max_size=40).map(encode_npy(UNIFORMS)[:20].__add__),
    st.sampled_from(["", "--column 2", "--column all", "--decimal ,", "--skip-rows 1"]),
)
def test_arbitrary_input_parses_or_raises_value_error(content, flags):
    try:
        assert np.isfinite(run_convert(content, flags)).all()
    except ValueError as error:
        assert re.search(r"^input: \S", str(error))


def test_a_three_digit_fortran_exponent_is_parsed():
    assert parse_number("-0.1234-101") == -0.1234e-101


@pytest.mark.parametrize("order", "CF")
def test_a_column_is_selected_across_npy_chunks(order):
    uniforms = np.random.default_rng(1).uniform(-1, 1, (100_000, 3))
    assert_bitwise_equal(
        run_convert(encode_npy(np.asarray(uniforms, order=order)), "--column 2"),
        uniform_to_normal(uniforms[:, 1], seed=1),
    )


def test_raw_values_are_read_from_standard_input():
    result = run_cli("convert", "-", "--raw", "--seed", 1, "--format", "raw", input=UNIFORMS.tobytes(), text=False)
    assert result.stdout == EXPECTED_NORMALS.tobytes()


def test_range_rescales_the_input():
    np.testing.assert_allclose(
        run_convert(encode_npy(5 * UNIFORMS + 15), "--range 10 20"), EXPECTED_NORMALS, atol=1e-12
    )


def test_convert_reads_standard_input_reports_the_seed_and_writes_a_plot():
    result = run_cli("convert", "-", "--format", "json", "--plot", "plot.png", input=format_lines())
    seed = re.search(r"seed (\d+)", result.stderr)[1]
    assert json.loads(result.stdout) == {"values": uniform_to_normal(UNIFORMS, seed).tolist(), "seed": seed}
    assert imread("plot.png").std() > 0

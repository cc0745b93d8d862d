"""`take --manifest` and `verify`."""

import hashlib
import json
import os
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator
from gaussstream.io import decoders
from gaussstream.io.formats import encode_chunks
from tests.support.helpers import COMMAND, ROOT, run_cli
from tests.unit.cli.helpers import read_json, run_in_process
from tests.unit.cli.take_assertions import parametrize_formats

STORED_DIRECTORY = ROOT / "tests/compatibility/stored"


@pytest.fixture
def run_verify(capsys):
    def run_verify():
        exit_status = run_in_process("verify", "data", "m.json")
        output = capsys.readouterr().out
        assert exit_status == {"PASS": 0, "FAIL": 1}[output[:4]]
        return output

    return run_verify


def run_take(file_format, flags):
    run_in_process(*f"take {flags} --seed 1 --format {file_format} -o data --manifest m.json".split())


def edit_manifest(**members):
    Path("m.json").write_text(json.dumps(read_json("m.json") | members))


@parametrize_formats
@pytest.mark.parametrize(
    "flags", ["0", "500", "40 --shape 4,3 --dtype float32", "8 --shape 8 --method sobol --bridge --select 2:"]
)
def test_the_output_of_take_passes(run_verify, monkeypatch, file_format, flags):
    monkeypatch.setattr(decoders, "_BLOCK_BYTES", 40)
    run_take(file_format, flags)
    assert run_verify().startswith("PASS")
    assert read_json("m.json")["file_sha256"] == hashlib.sha256(Path("data").read_bytes()).hexdigest()


@parametrize_formats
def test_the_first_mismatched_row_is_reported(run_verify, file_format):
    run_take(file_format, "10 --shape 2,3 --position 100")
    rows = Generator(1, shape=(2, 3), position=100).take(11)
    flipped = rows[:10].copy()
    flipped.view(np.uint64)[6, 1, 1] ^= 1
    for modified, message in [
        (flipped, "row 7 (position 106) differs: value 5 "),
        (np.delete(rows[:10], 3, axis=0), "row 4 (position 103) differs"),
        (rows[:9], "row 10 (position 109)"),
        (rows, "row 11 (position 110) is extra"),
    ]:
        Path("data").write_bytes(
            b"".join(encode_chunks(file_format, [modified.ravel()], modified.shape, rows.dtype, {"a": 1}))
        )
        assert message in run_verify()


@parametrize_formats
@pytest.mark.filterwarnings("ignore")  # NumPy warns about some corrupt headers.
def test_a_flipped_bit_fails_at_every_offset(run_verify, file_format):
    run_take(file_format, "2 --shape 2")
    original = Path("data").read_bytes()
    for index in range(len(original)):
        Path("data").write_bytes(original[:index] + bytes([original[index] ^ 1 << index % 8]) + original[index + 1 :])
        assert run_verify().startswith("FAIL")


def test_different_bytes_are_distinguished_from_different_values(run_verify, monkeypatch):
    monkeypatch.setattr(decoders, "_BLOCK_BYTES", 40)
    run_take("csv", "200 --shape 2")
    original = Path("data").read_bytes()
    for modified in original.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + original, original[:-1]:
        Path("data").write_bytes(modified)
        assert "the values are correct, but the file's SHA-256 is" in run_verify()
    Path("data").write_bytes(original.replace(b",", b"\n"))
    assert "row 1 (position 0): the row's count of comma-separated values is 1; expected 2" in run_verify()


@pytest.mark.parametrize(
    ("file_format", "content", "message"),
    [
        ("csv", b"x" * 100, f"the cell that starts with '{'x' * 40}' exceeds 40 bytes; expected a number"),
        ("csv", b"abc,1\n", "value 1 is 'abc'; expected a number"),
        ("json", b"[1]", "the file starts with '[1]'; expected the JSON array"),
        ("raw", b"abc", "the last float64 value has 3 bytes; expected 8"),
    ],
)
def test_a_corrupt_file_is_reported_with_the_invalid_value(run_verify, monkeypatch, file_format, content, message):
    monkeypatch.setattr(decoders, "_BLOCK_BYTES", 40)
    run_take(file_format, "1 --shape 2")
    Path("data").write_bytes(content)
    assert f"FAIL: row 1 (position 0): {message}" in run_verify()


@pytest.mark.parametrize(
    "members", [{"file_sha256": "0" * 64}, {"values_sha256": "0" * 64}, {"rows": 10**15}, {"fields": {"seed": "2"}}]
)
def test_an_inconsistent_manifest_fails(run_verify, members):
    run_take("csv", "5")
    edit_manifest(**members)
    assert "does not match its own fields" in run_verify()


@pytest.mark.parametrize(
    "members", [{"version": 2}, {"format": "x"}, {"rows": -1}, {"fields": {}}, {"file_sha256": 1}, {"note": 1}]
)
def test_a_malformed_manifest_is_an_error(run_verify, members):
    run_take("csv", "5")
    edit_manifest(**members)
    with pytest.raises(ValueError, match=f"m.json: .*{next(iter(members))}"):
        run_verify()


@parametrize_formats
def test_a_long_row_is_verified_in_constant_memory(run_verify, monkeypatch, file_format):
    monkeypatch.setattr("gaussstream.cli.sources.CHUNK_SIZE", 2**10)
    monkeypatch.setattr(decoders, "_BLOCK_BYTES", 2**12)
    run_take(file_format, "1 --shape 150000")
    tracemalloc.start()
    try:
        assert run_verify().startswith("PASS")
        assert tracemalloc.get_traced_memory()[1] < 150_000 * 8 / 2
    finally:
        tracemalloc.stop()


def test_the_stored_manifest_round_trips():
    manifest = STORED_DIRECTORY / "scenarios.manifest.json"
    assert run_cli("verify", "-", manifest, input=(STORED_DIRECTORY / "scenarios.csv").read_text()).stdout.startswith(
        "PASS"
    )
    run_in_process("take", 4, "--spec", manifest, "-o", "data", "--manifest", "m.json")
    assert Path("m.json").read_text() == manifest.read_text()
    values = np.loadtxt(STORED_DIRECTORY / "scenarios.csv", delimiter=",")
    assert read_json(manifest)["values_sha256"] == hashlib.sha256(values).hexdigest()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o absent/data --manifest m.json", "absent/data"),
        ("-o data --manifest absent/m.json", "absent/m.json"),
        ("-o data --manifest ./data", "separate files"),
        ("--manifest -", "separate files"),
    ],
)
def test_an_invalid_output_path_creates_neither_file(flags, message):
    with pytest.raises((OSError, ValueError), match=message):
        run_in_process("take", 5, *flags.split())
    assert not os.listdir()


def test_a_broken_pipe_fails_and_creates_no_manifest():
    with subprocess.Popen([*COMMAND, "take", "1e9", "--manifest", "m.json"], stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait() == 2
    assert not os.listdir()

"""The C client and the Fortran module against a real server."""

import asyncio
import functools
import hashlib
import json
import subprocess
import sys

import numpy as np
import psutil
import pytest

from gaussstream import Generator
from gaussstream_client import sync
from tests.support.c_clients import (
    C_CLIENT,
    CONNECTION_FAILED,
    INVALID,
    LANGUAGES,
    PROGRAMS,
    WARNING_FLAGS,
    NativeClient,
    build_program,
    expect_failure,
)
from tests.support.helpers import (
    ROOT,
    Relay,
    ServerProcess,
    assert_bitwise_equal,
    fetch_metrics,
    find_program,
    run_command,
    to_http_url,
    wait_until,
)
from tests.support.javascript import run_case_in_node

for_each_language = pytest.mark.parametrize("language", LANGUAGES)
PATH_FIELDS = {"seed": 42, "shape": [16, 2], "method": "sobol", "bridge": True, "cov": [[2, 1], [1, 2]], "stop": 3000}


@for_each_language
@pytest.mark.parametrize(
    "fields",
    [
        {"seed": 1},
        {"seed": str(2**100), "shape": [3, 5], "dtype": "float32", "position": 10**12},
        {"seed": 3, "shape": [4, 3], "select": "1:,2", "stream": 'é","position":5,"x":{"\\', "stop": 10**6},
        {"seed": 4, "method": "ziggurat"},
    ],
)
def test_reads_seeks_and_checkpoints(language, url, fields):
    generator = Generator(**fields)
    start_row = generator.position
    with NativeClient(language, url, fields) as client:
        for step in [1, 0, 7, 100_000, 1, ("seek", 100_011), 3, ("seek", 5), 2, 20_000, ("seek", 900_000), 1]:
            if isinstance(step, tuple):
                client.seek(start_row + step[1])
                generator.seek(start_row + step[1])
            else:
                assert_bitwise_equal(client.take(step), generator.take(step).ravel())
            assert client.checkpoint() == generator.checkpoint()
        assert tuple(client.shape if language == "c" else reversed(client.shape)) == generator.take(1).shape[1:]


@for_each_language
def test_default_fields_open_a_random_stream_that_its_checkpoint_reproduces(language, url):
    with (
        NativeClient(language, to_http_url(url) + "/") as client,
        NativeClient(language, url + "/v1/stream") as other_client,
    ):
        generator = Generator(**client.checkpoint())
        assert_bitwise_equal(client.take(5), generator.take(5))
        assert other_client.checkpoint()["seed"] != client.checkpoint()["seed"]


@for_each_language
def test_invalid_calls_report_their_cause_and_keep_the_position(language, url):
    with NativeClient(language, url, {"seed": 1, "shape": 2, "stop": 10, "dtype": "float32"}) as client:
        assert client.end == 10
        with expect_failure(INVALID, "dtype is float32"):
            client.send_command("float64", 2)
        with expect_failure(INVALID, "only 10 remain"):
            client.take(11)
        for row in -1, 11:
            with expect_failure(INVALID, f"row is {row}; it must be from 0 to 10"):
                client.seek(row)
        with expect_failure(
            INVALID, "rows is -1.*non-negative" if language == "c" else "is 3.*multiple of the row size, 2"
        ):
            client.send_command("float32", -2 if language == "c" else 3)
        assert_bitwise_equal(client.take(10), Generator(1, shape=2, dtype="float32").take(10).ravel())
        with expect_failure(INVALID, "only 0 remain"):
            client.take(1)


@for_each_language
@pytest.mark.parametrize(("dtype", "other_dtype"), [("float64", "float32"), ("float32", "float64")])
def test_single_values_are_checked_like_any_read(language, url, dtype, other_dtype):
    with NativeClient(language, url, {"seed": 1, "stop": 6, "dtype": dtype}) as client:
        for expected in Generator(1, dtype=dtype).take(6).reshape(6, 1):
            assert_bitwise_equal(client.take(1), expected)
            with expect_failure(INVALID, f"dtype is {dtype}"):
                client.send_command(other_dtype, 1)
        with expect_failure(INVALID, "only 0 remain"):
            client.take(1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"sed": 1}, "sed"), ({"std": -1}, "std"), ({"count": 5}, 'use "stop"'), ('{"seed": "1\\', "Unterminated string")],
)
def test_invalid_fields_fail_the_open(url, fields, message):
    with expect_failure(INVALID, message):
        NativeClient("c", url, fields)


def test_a_matrix_larger_than_an_http_header_is_supported(url):
    fields = {"seed": 5, "cov": (np.eye(200) + 0.123456789).tolist()}
    generator = Generator(**fields)
    with NativeClient("c", url, fields) as client:
        assert_bitwise_equal(client.take(9), generator.take(9).ravel())
        assert client.checkpoint() == generator.checkpoint()


def test_a_read_in_a_forked_child_is_rejected_and_does_not_affect_the_parent(url):
    with NativeClient("c", url, {"seed": 1}) as client:
        first_values = client.take(10)
        with expect_failure(INVALID, "fork"):
            client.send_command("fork", 10**6)
        assert_bitwise_equal(np.r_[first_values, client.take(10**6)], Generator(1).take(10**6 + 10))


@for_each_language
@pytest.mark.parametrize("shape", [1, 100_000])
async def test_a_read_resumes_after_an_abort_at_any_byte(language, url, shape):
    """The larger row exceeds the byte limit of every aborted connection, so it must resume within the row."""

    def read_rows(relay):
        with NativeClient(language, relay.url, {"seed": 1, "shape": shape}) as client:
            relay.abort_offsets += [1, 200, 1003, 70_001, 300_000, 250_005]
            return client.take(200_000 // shape)

    async with Relay(url) as relay:
        assert_bitwise_equal(await asyncio.to_thread(read_rows, relay), Generator(1).take(200_000))
    assert relay.abort_count == 6


async def test_random_access_reads_reuse_one_connection(url):
    def read_rows(relay):
        with NativeClient("c", relay.url, {"seed": 1, "shape": 10_000}) as client:
            for row in 900, 5, 10**9, 40:
                client.seek(row)
                assert_bitwise_equal(client.take(1), Generator(1, shape=10_000, position=row).take(1).ravel())

    async with Relay(url) as relay:
        await asyncio.to_thread(read_rows, relay)
    assert relay.connection_count == 1


async def test_a_seek_outside_the_buffer_replaces_a_connection_with_an_unfinished_response(url):
    def read_rows(relay):
        with NativeClient("c", relay.url, {"seed": 1}) as client:
            for row, expected_connection_count in (0, 1), (1, 1), (0, 2):
                client.seek(row)
                assert_bitwise_equal(client.take(1), Generator(1, position=row).take(1))
                assert relay.connection_count == expected_connection_count

    async with Relay(url) as relay:
        await asyncio.to_thread(read_rows, relay)


async def test_a_slow_reader_keeps_its_one_connection(url):
    def read_rows(relay):
        with NativeClient("c", relay.url, {"seed": 1, "stop": 4_000_000}) as client:
            return np.concatenate([client.take(10_000) for _ in range(400)])

    async with Relay(url) as relay:
        assert_bitwise_equal(await asyncio.to_thread(read_rows, relay), Generator(1).take(4_000_000))
    assert relay.connection_count == 1


def test_a_pause_uses_no_retry_time_and_a_failed_read_keeps_the_position():
    expected = Generator(1).take(12_000_000)
    with (
        ServerProcess("--stall-timeout", 0.3) as server,
        NativeClient("c", server.url, {"seed": 1}, retry_for=1e-9) as client,
    ):
        assert_bitwise_equal(client.take(1), expected[:1])
        initial_rss = psutil.Process(client.process.pid).memory_info().rss
        wait_until(lambda: fetch_metrics(server.url).get("timeout"))
        assert psutil.Process(client.process.pid).memory_info().rss < initial_rss + 2**20
        assert_bitwise_equal(client.take(6_000_000), expected[1:6_000_001])

        server.kill()
        with expect_failure(CONNECTION_FAILED, r"cannot reach ws://127.0.0.1:\d+: .*gave up after"):
            client.take(10_000_000)
        assert client.position == 6_000_001
        server.start()
        assert_bitwise_equal(client.take(1000), expected[6_000_001:6_001_001])


def test_values_and_checkpoints_are_interchangeable_between_languages(url, tmp_path):
    def read_in_python(fields, row_count):
        with sync.connect(url, **fields) as stream:
            return stream.take(row_count).tobytes(), stream.checkpoint()

    def read_in_node(fields, row_count):
        hex_values, checkpoint = run_case_in_node(PROGRAMS / "read_rows.mjs", "readRows", url, fields, row_count)
        return bytes.fromhex(hex_values), checkpoint

    def read_with_curl(fields, row_count):
        request_url = f"{to_http_url(url)}/v1/normals?count={row_count}&format=raw"
        flags = ["-fsS", "--noproxy", "*", "-o", tmp_path / "values", "-w", "%header{gaussstream-checkpoint}"]
        result = run_command(find_program("curl"), *flags, "--json", json.dumps(fields), request_url)
        return (tmp_path / "values").read_bytes(), json.loads(result.stdout)

    def read_in_native_client(language, fields, row_count):
        with NativeClient(language, url, fields) as client:
            return client.take(row_count).tobytes(), client.checkpoint()

    readers = [
        read_in_python,
        read_in_node,
        read_with_curl,
        *(functools.partial(read_in_native_client, name) for name in LANGUAGES),
    ]
    first_results = [read_rows(PATH_FIELDS, 1001) for read_rows in readers]
    # Equal checkpoints resume equally, so each reader resumes only from the distinct ones.
    distinct_results = {(data, json.dumps(checkpoint, sort_keys=True)) for data, checkpoint in first_results}
    digests = {
        hashlib.sha256(data + read_rows(json.loads(checkpoint), 1999)[0]).digest()
        for data, checkpoint in distinct_results
        for read_rows in readers
    }
    assert digests == {hashlib.sha256(Generator(**PATH_FIELDS).take(3000)).digest()}


def test_the_langevin_examples_match_python_after_a_kill_and_resume(url, tmp_path):
    examples_directory = ROOT / "examples"
    expected = run_command(
        sys.executable, examples_directory / "langevin.py", url, tmp_path / "python"
    ).stdout.splitlines()[1]
    for name in "langevin.c", "langevin.f90":
        state_path = tmp_path / name
        command = [
            build_program(examples_directory / name, "-O2", "-march=native", "-ffp-contract=off", "-lcrypto", "-lm"),
            url,
            state_path,
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            wait_until(state_path.exists)
            process.kill()
        resume_line, result_line = run_command(*command).stdout.splitlines()
        assert int(resume_line.split()[-1]) > 0
        assert result_line == expected


def test_the_source_compiles_as_optimised_cxx_without_warnings(tmp_path):
    find_program("curl-config")
    run_command(find_program("g++"), "-x", "c++", "-O2", *WARNING_FLAGS, "-c", C_CLIENT / "gaussstream.c", cwd=tmp_path)


def test_a_cmake_project_links_from_cxx_and_fortran(url, tmp_path):
    for name in "curl-config", "g++", "gfortran":
        find_program(name)
    cmake = find_program("cmake")
    run_command(cmake, "-S", PROGRAMS / "cmake_project", "-B", tmp_path, f"-DCLIENT_DIRECTORY={C_CLIENT}")
    run_command(cmake, "--build", tmp_path)
    for name in "cxx", "fortran":
        assert float(run_command(tmp_path / name, url).stdout) == Generator(1).take(1)[0]

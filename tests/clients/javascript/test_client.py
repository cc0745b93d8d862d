"""The JavaScript client in Node, against a real server."""

import asyncio
import functools
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator
from tests.compatibility import vectors
from tests.support.helpers import (
    JS_CLIENT,
    Relay,
    ServerProcess,
    assert_bitwise_equal,
    find_free_port,
    find_program,
    run_command,
)
from tests.support.javascript import build_case_command, find_node, run_case_in_node

PROGRAMS = Path(__file__).with_name("programs")
run_case = functools.partial(run_case_in_node, PROGRAMS / "client.mjs")
hash_streams = functools.partial(run_case_in_node, PROGRAMS / "portable.mjs", "hashStreams")


def test_known_answers(url):
    assert hash_streams(url, vectors.STREAM_CASES) == [stream["sha256"] for stream in vectors.STREAM_CASES]


@pytest.mark.parametrize("fields", [{}, {"cov": [[2, 1], [1, 2]], "mean": [0.1, 1e22], "antithetic": True, "stop": 99}])
def test_checkpoints_are_interchangeable_with_python(url, fields):
    generator = Generator(2**128 - 1, **fields)
    generator.take(3)
    values, checkpoint = run_case("readFiveRows", url, generator.checkpoint())
    assert_bitwise_equal(np.array(values, float), generator.take(5).ravel())
    assert checkpoint == generator.checkpoint()
    assert_bitwise_equal(Generator(**checkpoint).take(5), generator.take(5))


@pytest.mark.parametrize("window", [4096, 2**24])
def test_random_takes_and_seeks_match_the_generator(url, window):
    rng = np.random.default_rng(window)
    steps = [[int(rng.choice([0, 5, 900, 50_000]) * rng.random()) for _ in range(3)] for _ in range(150)]
    generator = Generator(1, shape=3, dtype="float32")
    expected_arrays = []
    for position, first_count, second_count in steps:
        if position % 2:
            generator.seek(position)
        expected_arrays.append(generator.take(first_count + second_count))
    assert run_case("hashTakesAndSeeks", url, window, steps) == vectors.hash_arrays(*expected_arrays)


def test_invalid_fields_and_urls_are_rejected(url):
    run_case("checkFieldsAndUrls", url, f"ws://127.0.0.1:{find_free_port()}")


def test_no_option_is_silently_ignored(url, pki):
    run_case("checkOptions", url, pki.ca.read_text())


@pytest.mark.parametrize("algorithm_field", [{}, {"algorithm": "gaussstream/1"}])
def test_a_singular_cov_has_the_same_algorithm_and_values_as_in_python(url, algorithm_field):
    fields = {"seed": 1, "cov": [[1, 1], [1, 1]], **algorithm_field}
    values, checkpoint = run_case("readFiveRows", url, fields)
    assert checkpoint["algorithm"] == algorithm_field.get("algorithm", "gaussstream/3")
    assert_bitwise_equal(np.array(values), Generator(**fields).take(5).ravel())


def test_an_abort_loses_no_value_and_break_closes_the_stream(url):
    assert run_case("iterateBreakAndAbort", url) == Generator(1).take(3).tolist()


def test_rows_and_chunks_leave_the_stream_open(url):
    arrays, scalars = run_case("iterateRowsAndChunks", url)
    assert list(map(len, arrays)) == [6, 6, 18, 18, 6]
    expected = Generator(1, shape=6, dtype="float32", position=4).take(9)
    assert_bitwise_equal(np.concatenate(arrays).astype("f4"), expected.ravel())
    assert scalars == Generator(1).take(3).tolist()


def test_a_stream_resumes_after_a_server_restart():
    with ServerProcess() as server:
        command = build_case_command(PROGRAMS / "client.mjs", "hashAfterPause", server.url)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
            client.stdout.readline()
            server.kill()
            client.stdin.close()
            server.start()
            digest = json.load(client.stdout)
    assert digest == vectors.hash_arrays(Generator(1, position=100_001).take(3_000_000 - 100_001))


async def test_a_stream_resumes_after_connections_are_aborted_within_a_frame(url):
    async with Relay(url, range(300_001, 1_000_000, 50_000)) as relay:
        digests = await asyncio.to_thread(hash_streams, relay.url, [{"spec": {"seed": 1}, "count": 4 * 10**6}])
    assert (digests, relay.abort_offsets) == ([vectors.hash_arrays(Generator(1).take(4 * 10**6))], [])


def test_the_package_installs_from_its_directory_with_types(url, tmp_path):
    node = find_node()
    (tmp_path / "package.json").write_text('{"type": "module"}')
    shutil.copy(PROGRAMS / "typed_consumer.ts", tmp_path / "main.ts")
    run_command(find_program("npm"), "install", "--no-audit", JS_CLIENT, cwd=tmp_path)
    flags = "--strict", "--module", "nodenext", "--target", "es2022"
    run_command(JS_CLIENT / "node_modules/.bin/tsc", *flags, "main.ts", cwd=tmp_path)
    assert float(run_command(node, "main.js", url, cwd=tmp_path).stdout) == next(Generator(1))

"""Compatibility with the 1.0 clients, and with the objects that each release wrote to `stored`, which never change."""

import base64
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator, default_rng
from gaussstream_client import sync
from tests.compatibility.vectors import hash_arrays
from tests.support.helpers import JS_CLIENT, find_program, get_import_options, run_command

PROGRAMS = Path(__file__).with_name("programs")
STORED_DIRECTORY = Path(__file__).with_name("stored")
CASES_1_0_PATH = STORED_DIRECTORY / "generators-1.0.json"
CASES_1_0 = json.loads(CASES_1_0_PATH.read_text())
STORED_OBJECTS = json.loads((STORED_DIRECTORY / "objects-1.1.json").read_text())
RNG_CALLS = json.loads((STORED_DIRECTORY / "default-rng-1.1.json").read_text())


def unpickle_case(case):
    return pickle.loads(base64.b64decode(case["pickle"]))


@pytest.mark.parametrize(
    "case",
    [case for file in sorted(STORED_DIRECTORY.glob("generators-*.json")) for case in json.loads(file.read_text())],
)
def test_checkpoints_and_pickles_match_stored_digests(case, url):
    with sync.connect(url, **case["checkpoint"]) as remote:
        for source in Generator(**case["checkpoint"]), unpickle_case(case), remote:
            assert source.checkpoint() == case["checkpoint"]
            assert hash_arrays(source.take(case["count"])) == case["sha256"]


def test_pickled_brownian_matches_stored_digest():
    path = unpickle_case(STORED_OBJECTS["Brownian"])
    assert hash_arrays(path(0.3), path(1.1, 2.4)) == STORED_OBJECTS["Brownian"]["sha256"]


def draw_samples(rng):
    """Yield values from every position, from the next child and from the bit generator."""
    yield from (rng.normal(size=9), rng.random(9), rng.exponential(size=9), rng.gamma(2.5, size=9))
    yield from (rng.poisson(3, 9), rng.standard_t(5, 9), rng.spawn(1)[0].random(9), rng.bit_generator.random_raw(9))


def test_saved_default_rng_matches_stored_digest():
    case = STORED_OBJECTS["default_rng"]
    from_state = default_rng()
    from_state.bit_generator.state = case["state"]
    for rng in unpickle_case(case), from_state:
        assert hash_arrays(*draw_samples(rng)) == case["sha256"]


def restore_rngs(case):
    """Restore the generator from its pickle, from its state, and from a pickle that the current code wrote."""
    from_state = default_rng(case["state"]["gaussstream"]["seed"], case["state"]["gaussstream"]["stream"])
    from_state.bit_generator.state = case["state"]
    return unpickle_case(case), from_state, pickle.loads(pickle.dumps(unpickle_case(case)))


@pytest.mark.parametrize("call", RNG_CALLS["calls"], ids=lambda call: call["method"])
def test_saved_default_rng_preserves_its_algorithm(call):
    for rng in restore_rngs(RNG_CALLS):
        sources = rng, *rng.spawn(1), default_rng(rng.seed, rng.stream, algorithm="gaussstream/2")
        draws = [getattr(source, call["method"])(*call["args"]) for source in sources]
        # The sign of a NaN depends on the processor.
        assert [hash_arrays(np.nan_to_num(values, nan=0.0)) for values in draws] == call["sha256"]


def test_python_client_1_0_reads_from_current_server(release_1_0_tree, url):
    program = PROGRAMS / "hash_with_client.py"
    result = run_command(
        sys.executable, "-W", "error", program, url, CASES_1_0_PATH, **get_import_options(release_1_0_tree)
    )
    assert result.stdout.split() == [case["sha256"] for case in CASES_1_0]


def test_javascript_client_1_0_reads_from_current_server(release_1_0_tree, url, tmp_path):
    node = find_program("node")
    (tmp_path / "node_modules").symlink_to(JS_CLIENT / "node_modules")
    bundle = tmp_path / "client.mjs"
    flags = ["--bundle", "--format=esm", "--packages=external", f"--outfile={bundle}"]
    run_command(JS_CLIENT / "node_modules/.bin/esbuild", release_1_0_tree / "clients/js/src/node.ts", *flags)
    result = run_command(node, PROGRAMS / "hash_with_client.mjs", bundle, url, CASES_1_0_PATH, timeout=120)
    assert result.stdout.split() == [case["sha256"] for case in CASES_1_0]

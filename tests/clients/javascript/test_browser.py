"""The JavaScript client in Chromium, against a real server."""

from pathlib import Path

import numpy as np
import pytest

from gaussstream import Generator
from tests.compatibility import vectors
from tests.support.browser import run_case_in_page, serve_repository
from tests.support.helpers import assert_bitwise_equal, find_free_port, find_program
from tests.support.javascript import run_case_in_node

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module")
def page_results(url):
    return run_case_in_page(PROGRAMS / "portable.mjs", "collectPageResults", url, vectors.STREAM_CASES)


def test_known_answers(page_results):
    assert page_results["digests"] == [stream["sha256"] for stream in vectors.STREAM_CASES]


def test_an_index_equals_the_numpy_index(page_results):
    values, shape = page_results["index"]
    assert_bitwise_equal(np.reshape(values, shape), Generator(1, shape=(256, 256)).take(2)[1, 64:192, :64])


def test_the_ca_option_is_rejected(page_results):
    assert "only in Node" in page_results["caError"]


def test_the_histogram_example_draws_a_normal_density(url, tmp_path):
    with serve_repository() as site_url:
        urls = f"{site_url}/examples/histogram.html", url, f"ws://127.0.0.1:{find_free_port()}"
        arguments = find_program("chromium"), *urls, str(tmp_path / "page.png")
        bar_heights = run_case_in_node(PROGRAMS / "histogram.mjs", "loadHistogram", *arguments)
    assert bar_heights == pytest.approx([664, 200, 0], abs=150)

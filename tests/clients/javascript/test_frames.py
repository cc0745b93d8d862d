"""Node reads large frames into reusable buffers, with no visible effect on `ws` or on the caller."""

import asyncio
import functools
import hashlib
from pathlib import Path

import pytest

from gaussstream import Generator, serve
from tests.support.javascript import run_case_in_node

run_case = functools.partial(run_case_in_node, Path(__file__).parent / "programs/frames.mjs")


def test_messages_do_not_depend_on_read_boundaries():
    run_case("splitReadsRandomly")


def test_large_frames_bypass_ws_wherever_a_header_is_split():
    run_case("splitHeadersAtEveryOffset")


def test_ws_still_rejects_invalid_large_frames():
    assert run_case("receiveInvalidFrames") == {
        "oversized": [0, "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH"],
        "masked": [0, "WS_ERR_UNEXPECTED_MASK"],
        "compressed": [0, "WS_ERR_UNEXPECTED_RSV_1"],
        "interleaved": [0, "WS_ERR_INVALID_OPCODE"],
    }


@pytest.mark.parametrize("is_encrypted", [False, True])
async def test_results_own_their_memory_and_are_unchanged_by_later_reads(pki, is_encrypted):
    tls_options = {"tls_cert": pki.cert, "tls_key": pki.key} if is_encrypted else {}
    ca = pki.ca.read_text() if is_encrypted else None
    async with serve(port=0, **tls_options) as server:
        digest = await asyncio.to_thread(run_case, "transferResultsAfterLaterReads", server.url, ca)
    assert digest == hashlib.sha256(Generator(1).take(8 * (101 + 131_072 + 300_001))).hexdigest()


def test_a_frame_that_starts_in_the_handshake_packet_is_parsed_correctly():
    run_case("sendPartialFrameWithHandshake")

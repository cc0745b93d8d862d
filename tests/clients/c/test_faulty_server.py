"""The C client and the Fortran module return correct values or an error, for any response of a server."""

import itertools
import threading
import time

import pytest

from tests.support.c_clients import (
    ACCESS_DENIED,
    CONNECTION_FAILED,
    LANGUAGES,
    PROTOCOL_ERROR,
    NativeClient,
    expect_failure,
)
from tests.support.helpers import assert_bitwise_equal
from tests.support.scripted_server import (
    FIELDS,
    VALUES,
    override_response,
    respond_correctly,
    respond_with,
    respond_with_error,
    run_scripted_server,
    truncate_after,
)

for_each_language = pytest.mark.parametrize("language", LANGUAGES)


def encode_chunked(data):
    return b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)


def respond_with_invalid_http(_):
    return [bytes(range(256)) * 9]


INVALID_RESPONSES = {
    "position": (override_response(Gaussstream_Position=0), "Gaussstream-Position"),
    "missing position": (override_response(Gaussstream_Position=None), "Gaussstream-Position"),
    "shape": (override_response(Gaussstream_Shape="2,2"), "Gaussstream-Shape"),
    "dtype": (override_response(Gaussstream_Dtype="float32"), "Gaussstream-Dtype"),
    "seed": (override_response(Gaussstream_Seed=2), "Gaussstream-Seed"),
    "long seed": (override_response(Gaussstream_Seed="1" * 5000), "Gaussstream-Seed"),
    "algorithm": (override_response(Gaussstream_Algorithm=2), "Gaussstream-Algorithm"),
    "end": (override_response(Gaussstream_End=50), "Gaussstream-End"),
    "short content length": (override_response(Content_Length=8), "Content-Length"),
    "long content length": (override_response(Content_Length=10**6), "Content-Length"),
    "excess chunked body": (
        override_response(body=lambda response: encode_chunked(response.full_body), Transfer_Encoding="chunked"),
        "more values",
    ),
    "range": (override_response(Content_Range="bytes 0-3103/3104"), "Content-Range"),
    "partial body with status 200": (override_response(200, Content_Range=None), "Content-Length"),
    "compressed": (override_response(Content_Encoding="gzip"), "Content-Encoding"),
    "html page": (respond_with(200, b"<html>Sign in</html>"), "Gaussstream-Shape"),
    "server error": (respond_with_error(500, "internal", False, 'a "b"\x1b'), r'a "b"\\u001b$'),
}


@for_each_language
@pytest.mark.parametrize(("invalid_step", "message"), INVALID_RESPONSES.values(), ids=INVALID_RESPONSES)
def test_an_invalid_response_to_a_resume_fails_permanently(language, invalid_step, message):
    with (
        run_scripted_server(respond_correctly, truncate_after(101), invalid_step, respond_correctly) as server,
        NativeClient(language, server.url, FIELDS) as client,
    ):
        assert_bitwise_equal(client.take(2), VALUES[:8])
        for _ in range(2):
            with expect_failure(PROTOCOL_ERROR, message):
                client.take(50)
        assert client.checkpoint()["position"] == 2
    assert [request["Range"] for request in server.requests] == [None, None, "bytes=5-"]


RECOVERABLE_FAULTS = {
    "short body": truncate_after(3),
    "short chunks": override_response(
        body=lambda response: encode_chunked(response.body[:9]), Transfer_Encoding="chunked"
    ),
    "long body": override_response(body=lambda response: response.body + b"surplus" * 99),
    "range ignored": override_response(
        200, lambda response: response.full_body, Content_Range=None, Content_Length=97 * 32
    ),
    "truncated headers": lambda response: [respond_correctly(response)[0][:60]],
    "interim response": lambda response: [
        b"HTTP/1.1 103 Hints\r\nContent-Encoding: x\r\n\r\n",
        *respond_correctly(response),
    ],
    "no response": lambda _: [],
    "not HTTP": respond_with_invalid_http,
    "full": respond_with_error(503, "full", True),
    "bad gateway": respond_with(502, b"<html>"),
    "unbounded error body": lambda _: itertools.chain(
        [b"HTTP/1.1 502 No\r\n\r\n"], itertools.resend_skipped_bytes(b"[" * 9999)
    ),
}


@for_each_language
@pytest.mark.parametrize("faulty_step", RECOVERABLE_FAULTS.values(), ids=RECOVERABLE_FAULTS)
def test_a_recoverable_fault_in_a_resume_loses_no_value(language, faulty_step):
    with (
        run_scripted_server(respond_correctly, truncate_after(101), faulty_step, respond_correctly) as server,
        NativeClient(language, server.url, FIELDS) as client,
    ):
        assert_bitwise_equal(client.take(100), VALUES)


INVALID_FIRST_RESPONSES = {
    "seed": (override_response(Gaussstream_Seed=2), PROTOCOL_ERROR, "Seed"),
    "position": (override_response(Gaussstream_Position=3), PROTOCOL_ERROR, "checkpoint"),
    "empty rows": (override_response(Gaussstream_Shape="4,0"), PROTOCOL_ERROR, "Shape"),
    "huge rows": (override_response(Gaussstream_Shape=f"{2**40},{2**40}"), PROTOCOL_ERROR, "Shape"),
    "many axes": (override_response(Gaussstream_Shape="1," * 99 + "1"), PROTOCOL_ERROR, "Shape"),
    "dtype": (override_response(Gaussstream_Dtype="int8"), PROTOCOL_ERROR, "Dtype"),
    "end": (override_response(Gaussstream_End=2**59), PROTOCOL_ERROR, "End"),
    "no body": (override_response(body=lambda _: b"", Content_Length=0), PROTOCOL_ERROR, "checkpoint"),
    "truncated body": (override_response(Content_Length=40), PROTOCOL_ERROR, "checkpoint"),
    "oversized body": (
        override_response(body=lambda _: bytes(2**21), Content_Length=None),
        PROTOCOL_ERROR,
        "exceeds the limit",
    ),
    "not HTTP": (respond_with_invalid_http, CONNECTION_FAILED, "not HTTP"),
    "not found": (respond_with(404), CONNECTION_FAILED, "no gaussstream server"),
    "full": (respond_with_error(503, "full", True, "at its limit"), CONNECTION_FAILED, "at its limit$"),
    "denied": (respond_with(403), ACCESS_DENIED, "HTTP 403"),
}


@pytest.mark.parametrize(("step", "code", "message"), INVALID_FIRST_RESPONSES.values(), ids=INVALID_FIRST_RESPONSES)
def test_an_invalid_first_response_fails_without_a_retry(step, code, message):
    with run_scripted_server(step, respond_correctly) as server, expect_failure(code, message):
        NativeClient("c", server.url, FIELDS)


def test_an_open_waits_for_a_server_that_is_restarting():
    with (
        run_scripted_server(respond_with_error(503, "shutdown", True), truncate_after(9), respond_correctly) as server,
        NativeClient("c", server.url, FIELDS) as client,
    ):
        assert_bitwise_equal(client.take(100), VALUES)


@for_each_language
def test_a_redirect_is_never_followed(language):
    with run_scripted_server(respond_correctly) as target_server:
        redirect = respond_with(307, Location=f"{target_server.url}/v1/normals?count=0&format=json")
        with run_scripted_server(redirect) as server, expect_failure(CONNECTION_FAILED, r"redirect \(HTTP 307\)"):
            NativeClient(language, server.url, FIELDS)
        with (
            run_scripted_server(respond_correctly, redirect) as server,
            NativeClient(language, server.url, FIELDS, retry_for=0.01) as client,
        ):
            with expect_failure(CONNECTION_FAILED, "redirect.*gave up after 0.01 s"):
                client.take(1)
            assert client.position == 0
    assert not target_server.requests


def test_bytes_that_are_only_skipped_do_not_count_as_progress():
    resend_skipped_bytes = override_response(
        200, lambda response: response.full_body[:5], Content_Range=None, Content_Length=97 * 32
    )
    with (
        run_scripted_server(respond_correctly, truncate_after(101), resend_skipped_bytes) as server,
        NativeClient("c", server.url, FIELDS, retry_for=0.1) as client,
    ):
        with expect_failure(CONNECTION_FAILED, "dropped the connection.*gave up"):
            client.take(100)
        assert client.position == 0


def test_the_timeout_detects_a_stall_but_not_slow_progress():
    read_finished = threading.Event()

    def respond_slowly_then_stall(response):
        yield from truncate_after(0)(response)
        for i in range(15):
            time.sleep(0.1)
            yield response.full_body[i : i + 1]
        read_finished.wait()

    with (
        run_scripted_server(respond_correctly, respond_slowly_then_stall, respond_correctly) as server,
        NativeClient("c", server.url, FIELDS, timeout=1) as client,
    ):
        values = client.take(100)
        read_finished.set()
    assert_bitwise_equal(values, VALUES)
    assert server.requests[2]["Range"] == "bytes=15-"

"""The retry and stall rules, with no socket. The same cases run against the Python, JavaScript and C clients."""

from pathlib import Path

import pytest

from gaussstream_client import AccessDenied, ConnectionFailed, ProtocolError
from gaussstream_client.transport.retry import (
    CHECKS_PER_TIMEOUT,
    ConnectionDropped,
    RetryDecision,
    RetryPolicy,
    StallDetector,
)
from tests.support import c_clients
from tests.support.helpers import run_command
from tests.support.javascript import run_case_in_node

PROGRAMS = Path(__file__).with_name("programs")
RETRY_FOR = 10
# In the order of the enumerations in Python and C.
DECISIONS = RETRY, FAIL, RETRIES_EXHAUSTED, FAIL_PERMANENTLY = "RETRY", "FAIL", "RETRIES_EXHAUSTED", "FAIL_PERMANENTLY"
C_ERROR_CODES = {
    AccessDenied: c_clients.ACCESS_DENIED,
    ConnectionDropped: -1,  # Internal to gaussstream.c.
    ConnectionFailed: c_clients.CONNECTION_FAILED,
    ProtocolError: c_clients.PROTOCOL_ERROR,
}

# Each case has whether a connection was ever opened, and a list of attempts. An attempt has its error, its duration in
# seconds and whether it delivered values, followed by the expected decision and backoff.
RETRY_CASES = {
    "a failed first connection is not retried": (False, [(ConnectionFailed, 0, False, FAIL, 0)]),
    "a dropped first connection is retried": (False, [(ConnectionDropped, 0, False, RETRY, 0.05)]),
    "denied access is permanent": (True, [(AccessDenied, 0, True, FAIL_PERMANENTLY, 0)]),
    "a protocol error is permanent": (False, [(ProtocolError, 0, False, FAIL_PERMANENTLY, 0)]),
    "backoff doubles up to a limit": (
        True,
        [(ConnectionFailed, 1, False, RETRY, backoff) for backoff in (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5)],
    ),
    "exhausting retry_for resets the policy": (
        True,
        [
            (ConnectionDropped, 6, False, RETRY, 0.05),
            (ConnectionDropped, 6, False, RETRIES_EXHAUSTED, 0),
            (ConnectionDropped, 6, False, RETRY, 0.05),
        ],
    ),
    "delivered values reset the policy": (
        True,
        [
            (ConnectionDropped, 9, False, RETRY, 0.05),
            (ConnectionDropped, 99, True, RETRY, 0.05),
            (ConnectionDropped, 9, False, RETRY, 0.1),
        ],
    ),
}

# Each case has a list of checks, and the index of the first check that detects a stall, if any. A check has the total
# bytes received and whether more data is expected. There are CHECKS_PER_TIMEOUT checks in a timeout.
STALL_CASES = {
    "no progress": ([(7, True)] * 9, 5),
    "slow progress": ([(check_index // 5, True) for check_index in range(1, 30)], None),
}
# These cannot apply to the C client. A WebSocket client watches its connection between reads, and expects no data while
# the server has no credit. HTTP has no credit: the C client runs its detector only inside a read that awaits data.
IDLE_STALL_CASES = {
    "no data is expected": ([(7, False)] * 30, None),
    "idle time is not counted": ([(7, False)] * 10 + [(7, True)] * 9, 14),
}


def run_c_program(*arguments):
    program = c_clients.build_program(PROGRAMS / "retry.c", includes_client=True)
    return run_command(program, *arguments).stdout.splitlines()


def decide_in_python(was_opened, attempts):
    policy = RetryPolicy(RETRY_FOR)
    for error_class, seconds, has_delivered in attempts:
        decision = policy.decide_action(
            error_class(), seconds=seconds, has_delivered=has_delivered, was_opened=was_opened
        )
        yield DECISIONS[list(RetryDecision).index(decision)], policy.backoff


def decide_in_javascript(was_opened, attempts):
    attempts = [(error_class.__name__, *rest) for error_class, *rest in attempts]
    return map(tuple, run_case_in_node(PROGRAMS / "retry.mjs", "decideRetries", RETRY_FOR, was_opened, attempts))


def decide_in_c(was_opened, attempts):
    arguments = ["decide", RETRY_FOR, int(was_opened)]
    for error_class, seconds, has_delivered in attempts:
        arguments += C_ERROR_CODES[error_class], seconds, int(has_delivered)
    for decision_index, backoff in map(str.split, run_c_program(*arguments)):
        yield DECISIONS[int(decision_index)], float(backoff)


def detect_in_python(checks):
    detector = StallDetector()
    return [detector.detect_stall(*check) for check in checks]


def detect_in_javascript(checks):
    return run_case_in_node(PROGRAMS / "retry.mjs", "detectStalls", checks)


def detect_in_c(checks):
    """The C detector takes a time instead of counting checks, so check `i` occurs at `i` seconds."""
    arguments = ["detect", CHECKS_PER_TIMEOUT]
    for check_index, (byte_count, _) in enumerate(checks):
        arguments += check_index, byte_count
    return [line == "1" for line in run_c_program(*arguments)]


def assert_first_stall(detect_stalls, checks, expected_index):
    results = detect_stalls(checks)
    assert len(results) == len(checks)
    assert (results.index(True) if any(results) else None) == expected_index


@pytest.mark.parametrize("decide_retries", [decide_in_python, decide_in_javascript, decide_in_c])
@pytest.mark.parametrize("case", RETRY_CASES)
def test_retry_decisions(case, decide_retries):
    was_opened, attempts = RETRY_CASES[case]
    actual = list(decide_retries(was_opened, [attempt[:3] for attempt in attempts]))
    assert actual == [attempt[3:] for attempt in attempts]


@pytest.mark.parametrize("detect_stalls", [detect_in_python, detect_in_javascript, detect_in_c])
@pytest.mark.parametrize("case", STALL_CASES)
def test_stall_detection(case, detect_stalls):
    assert_first_stall(detect_stalls, *STALL_CASES[case])


@pytest.mark.parametrize("detect_stalls", [detect_in_python, detect_in_javascript])
@pytest.mark.parametrize("case", IDLE_STALL_CASES)
def test_stall_detection_on_an_idle_websocket(case, detect_stalls):
    assert_first_stall(detect_stalls, *IDLE_STALL_CASES[case])


def test_the_browser_credit_limit_tracks_throughput():
    run_case_in_node(PROGRAMS / "retry.mjs", "checkCreditLimit")

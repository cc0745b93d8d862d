"""Admission, deadlines and the budget, with no sockets and a fake clock."""

import pytest

from gaussstream.server.admission import ABORT, GRACE_SECONDS, NO_ACTION, AdmissionController, Connection
from gaussstream.server.budget import UNCHARGED_BYTES
from gaussstream.server.config import Config
from gaussstream.server.errors import RequestError
from gaussstream.server.metrics import Metrics

BUDGET_BYTES = 2**19
SHUTDOWN_ERROR = RequestError("shutdown", "stopping")


class FakeClock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def controller():
    config = Config(max_buffered_mib=1, subscribe_timeout=10, idle_timeout=100, stall_timeout=30)
    return AdmissionController(config, Metrics(), max_admitted=2, extra_socket_count=1, clock=FakeClock())


def create_session(controller):
    connection = Connection(controller)
    connection.has_session = True
    return connection


def admit_connection(connection):
    connection.admit()
    return connection


def check_deadlines_at(controller, connection, now):
    controller.clock.now = now
    return connection.check_deadlines()


def summarize_action(action):
    return action.error.code, action.should_abort


def test_only_admitted_connections_count_against_the_limit(controller):
    first, second, third = (Connection(controller) for _ in range(3))
    first.admit()
    second.admit()
    with pytest.raises(RequestError, match="limit of 2 connections"):
        third.admit()
    first.release_resources()
    third.admit()
    assert "gaussstream_connections 2\n" in controller.metrics.render_text()


def test_a_new_socket_evicts_the_oldest_pending_connection_and_never_an_admitted_one(controller):
    admit_connection(Connection(controller))
    reused = Connection(controller)
    assert controller.evict_if_full() is None
    pending = Connection(controller)
    admit_connection(reused).release_resources()
    assert controller.evict_if_full() is pending
    assert pending.is_closed
    assert controller.evict_if_full() is None


@pytest.mark.parametrize("terminate", [Connection.close, lambda connection: connection.reject(SHUTDOWN_ERROR)])
def test_a_closed_or_rejected_connection_is_not_admitted(controller, terminate):
    connection = create_session(controller)
    terminate(connection)
    with pytest.raises(ConnectionResetError):
        connection.admit()


def test_subscribe_timeout_aborts_a_socket_but_sends_a_session_an_error_first(controller):
    pending = Connection(controller)
    session = create_session(controller)
    assert check_deadlines_at(controller, pending, 9.9) == NO_ACTION
    assert check_deadlines_at(controller, pending, 10) == ABORT
    assert summarize_action(session.check_deadlines()) == ("timeout", False)
    assert check_deadlines_at(controller, session, 9.9 + GRACE_SECONDS) == NO_ACTION
    assert check_deadlines_at(controller, session, 10 + GRACE_SECONDS) == ABORT


def test_the_idle_timer_starts_when_the_last_request_completes(controller):
    connection = admit_connection(create_session(controller))
    assert check_deadlines_at(controller, connection, 1000) == NO_ACTION
    connection.start_idle_timer()
    assert check_deadlines_at(controller, connection, 1050) == NO_ACTION
    connection.suspend_deadline()
    connection.start_idle_timer()
    assert check_deadlines_at(controller, connection, 1149) == NO_ACTION
    connection.start_idle_timer()  # As after a ping.
    assert summarize_action(check_deadlines_at(controller, connection, 1150)) == ("idle", False)


def test_each_blocked_write_restarts_the_stall_timer(controller):
    connection = admit_connection(create_session(controller))
    connection.start_stall_timer()
    assert check_deadlines_at(controller, connection, 29) == NO_ACTION
    connection.stop_stall_timer()
    assert check_deadlines_at(controller, connection, 60) == NO_ACTION
    connection.start_stall_timer()
    assert check_deadlines_at(controller, connection, 89) == NO_ACTION
    assert summarize_action(check_deadlines_at(controller, connection, 91)) == ("timeout", True)


def test_the_grace_period_is_never_extended(controller):
    connection = admit_connection(create_session(controller))
    assert connection.reject(SHUTDOWN_ERROR).error is SHUTDOWN_ERROR
    controller.clock.now = GRACE_SECONDS / 2
    assert connection.reject(SHUTDOWN_ERROR) == NO_ACTION
    connection.suspend_deadline()
    connection.start_idle_timer()
    connection.end_session()
    connection.release_resources()
    assert check_deadlines_at(controller, connection, GRACE_SECONDS) == ABORT


def test_a_socket_left_open_after_its_session_is_aborted_without_an_error(controller):
    connection = admit_connection(create_session(controller))
    connection.end_session()
    connection.release_resources()
    assert check_deadlines_at(controller, connection, GRACE_SECONDS) == ABORT


def test_at_shutdown_a_download_may_finish_but_a_pending_socket_is_aborted(controller):
    download = admit_connection(Connection(controller))
    assert download.reject(SHUTDOWN_ERROR) == NO_ACTION
    assert Connection(controller).reject(SHUTDOWN_ERROR) == ABORT
    assert check_deadlines_at(controller, download, GRACE_SECONDS) == ABORT


def test_uncharged_bytes_remain_available_when_the_budget_is_exhausted(controller):
    large_consumer = Connection(controller)
    small_consumer = Connection(controller)
    assert large_consumer.outbound_reservation.resize(UNCHARGED_BYTES + BUDGET_BYTES)
    assert small_consumer.outbound_reservation.get_quota() == UNCHARGED_BYTES
    assert small_consumer.outbound_reservation.resize(UNCHARGED_BYTES)
    assert not small_consumer.outbound_reservation.resize(UNCHARGED_BYTES + 1)
    large_consumer.close()
    assert controller.outbound_budget.free_bytes == BUDGET_BYTES


def test_input_that_exceeds_the_budget_is_rejected_once_and_then_discarded(controller):
    connection = create_session(controller)
    assert connection.charge_received_bytes(BUDGET_BYTES // 2) == NO_ACTION
    assert not connection.is_discarding_input
    assert summarize_action(connection.charge_received_bytes(UNCHARGED_BYTES)) == ("busy", False)
    assert connection.charge_received_bytes(1) == NO_ACTION
    assert connection.is_discarding_input
    connection.close()
    assert controller.inbound_budget.free_bytes == BUDGET_BYTES


@pytest.mark.parametrize(("payload_bytes", "header_bytes"), [(125, 6), (126, 8), (2**16 - 1, 8), (2**16, 14)])
def test_a_processed_message_releases_its_entire_charge(controller, payload_bytes, header_bytes):
    connection = create_session(controller)
    for _ in range(20_000):
        connection.charge_received_bytes(header_bytes + payload_bytes)
        connection.release_message(payload_bytes)
    assert controller.inbound_budget.free_bytes == BUDGET_BYTES


def test_a_subscriptions_tables_replace_the_charge_for_its_request(controller):
    connection = admit_connection(create_session(controller))
    connection.charge_received_bytes(200_000)
    connection.mark_subscribed()
    connection.set_stored_bytes(UNCHARGED_BYTES + 1000)
    assert controller.inbound_budget.free_bytes == BUDGET_BYTES - 1000
    with pytest.raises(RequestError, match="buffer budget"):
        admit_connection(create_session(controller)).set_stored_bytes(UNCHARGED_BYTES + BUDGET_BYTES)

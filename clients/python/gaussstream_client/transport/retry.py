"""Stall detection and the retry policy. This module does no I/O and reads no clock."""

import enum

from ..errors import ConnectionFailed

CHECKS_PER_TIMEOUT = 4
_INITIAL_BACKOFF = 0.05
_MAX_BACKOFF = 5.0


class ConnectionDropped(ConnectionFailed):
    """An established connection was lost."""


class RetryDecision(enum.Enum):
    RETRY = enum.auto()
    FAIL = enum.auto()  # This call raises, and a later one reconnects.
    RETRIES_EXHAUSTED = enum.auto()  # The same as FAIL, because `retry_for` has elapsed.
    FAIL_PERMANENTLY = enum.auto()  # Every later call raises too.


class RetryPolicy:
    def __init__(self, retry_for: float) -> None:
        self.retry_for = retry_for
        self.backoff = 0.0  # The maximum delay before the next attempt, in seconds.
        self._failure_seconds = 0.0

    def decide_action(
        self, error: Exception, *, seconds: float, has_delivered: bool, was_opened: bool
    ) -> RetryDecision:
        """Classify an attempt that ended in `error` after `seconds`. `has_delivered` is whether any values arrived."""
        if not isinstance(error, ConnectionFailed):
            return RetryDecision.FAIL_PERMANENTLY
        if not was_opened and not isinstance(error, ConnectionDropped):
            return RetryDecision.FAIL  # The address is probably incorrect, so a retry would not help.
        if has_delivered:
            self._reset_backoff()
        else:
            self._failure_seconds += seconds
        if self._failure_seconds > self.retry_for:
            self._reset_backoff()
            return RetryDecision.RETRIES_EXHAUSTED
        self.backoff = min(max(2 * self.backoff, _INITIAL_BACKOFF), _MAX_BACKOFF)
        return RetryDecision.RETRY

    def _reset_backoff(self) -> None:
        self.backoff = 0.0
        self._failure_seconds = 0.0


class StallDetector:
    """Counts checks and not seconds, so that a consumer that blocks the loop is not mistaken for a stalled server."""

    def __init__(self) -> None:
        self._received_bytes = 0
        self._idle_check_count = 0

    def detect_stall(self, received_bytes: int, is_expecting_data: bool) -> bool:
        """Return whether data was expected for a full timeout and none arrived. `received_bytes` is cumulative."""
        if received_bytes > self._received_bytes or not is_expecting_data:
            self._idle_check_count = 0
        else:
            self._idle_check_count += 1
        self._received_bytes = max(self._received_bytes, received_bytes)
        # One extra check is needed, because the request may have been sent just before the first one.
        return self._idle_check_count > CHECKS_PER_TIMEOUT

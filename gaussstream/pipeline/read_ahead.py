"""The read-ahead policy of `Generator` and `default_rng`. Each stores its own buffer, so that a hit costs no call."""

_MIN_SIZE = 64
_MAX_SIZE = 32_768
_GROWTH_FACTOR = 4


def choose_read_ahead_size(offset: int, count: int, buffer_start: int, buffer_end: int) -> int:
    """The number of values to generate from `offset` on, for a read of `count` that missed the buffer.

    The size grows while reads are sequential, or nearly so, and resets after a seek. It is a multiple of `count`, so
    that repeats of the read consume the whole buffer.
    """
    is_sequential = buffer_start <= offset <= buffer_end + _MIN_SIZE
    size = _GROWTH_FACTOR * (buffer_end - buffer_start) if is_sequential else 0
    size = _MIN_SIZE if size < _MIN_SIZE else _MAX_SIZE if size > _MAX_SIZE else size  # Faster than `min` and `max`.
    return (size // count or 1) * count

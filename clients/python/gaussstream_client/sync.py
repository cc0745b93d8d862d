"""The blocking client. Connections run on a background thread, so they prefetch while the caller computes."""

from typing import Any, NoReturn, Self, Unpack

from .core.fields import Array
from .core.fields.signatures import declare_keywords
from .core.reading.reader import Reader, lock_if_free_threaded
from .core.reading.tracing import hide_from_dynamo
from .options import Options
from .remote import COPY_ERROR_MESSAGE, FORK_ERROR_MESSAGE, BlockingSource


@hide_from_dynamo
class Stream(Reader):
    """A stream from a server, for blocking code. An interrupt, such as Ctrl-C, loses no value.

    Threads may share it: each row is returned to exactly one. Bare iteration is `chunks(chunk_size)`.
    """

    def __init__(self, url: str, **options: Unpack[Options]) -> None:
        self._remote = BlockingSource(url, options)
        super().__init__(self._remote.spec, self._remote)
        self._cursor.bind_to_process(FORK_ERROR_MESSAGE)

    def close(self) -> None:
        """Disconnect. `position` and `checkpoint` still work. Another thread or a signal handler may call it."""
        self._cursor.close()
        self._remote.close()

    def __getitem__(self, index: Any) -> Any:
        self._cursor.check_usable()
        with self._cursor.lock:  # The connection serves one read at a time.
            return super().__getitem__(index)

    def __iter__(self) -> Self:
        return self

    @lock_if_free_threaded
    def __next__(self) -> Array:
        cursor = self._cursor
        start, end, rows = cursor.peek(self._remote.chunk_size, True)
        while cursor.row != start:
            start, end, rows = cursor.peek_exclusively(cursor.peek, self._remote.chunk_size, True)
        cursor.row = end
        return rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(COPY_ERROR_MESSAGE)


@hide_from_dynamo
@declare_keywords(Options)
def connect(url: str, **options: Unpack[Options]) -> Stream:
    """Subscribe to a stream on the server at `url`, such as `ws://127.0.0.1:8765`. Use it in `with`, or call `close`.

    Raises ValueError or TypeError for an invalid argument, ConnectionFailed if the server is unreachable, and
    AccessDenied if it rejects the token. If the connection drops later, a read reconnects at the next value.
    """
    return Stream(url, **options)

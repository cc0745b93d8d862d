"""The errors that the server sends to clients, over either protocol."""

# Each code's HTTP status, and whether a retry can succeed.
ERROR_CODES = {
    "invalid": (400, False),
    "unauthorized": (401, False),
    "forbidden": (403, False),
    "protocol": (400, False),
    "timeout": (408, True),
    "idle": (408, True),
    "full": (503, True),
    "busy": (503, True),
    "shutdown": (503, True),
    "internal": (500, False),
}


class RequestError(Exception):
    """Over HTTP, `status` overrides the default status of `code`, and `headers` are added to the response."""

    def __init__(self, code: str, message: str, status: int = 0, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        default_status, self._is_retryable = ERROR_CODES[code]
        self.code = code
        self.status = status or default_status
        self.headers = headers or {}

    def to_dict(self) -> dict[str, object]:
        return {"code": self.code, "message": str(self), "retry": self._is_retryable}


def create_internal_error() -> RequestError:
    return RequestError("internal", "internal server error; the server's log has the traceback")

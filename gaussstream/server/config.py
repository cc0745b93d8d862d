"""A server's settings. Each is a keyword of `serve()`, which documents it, and a flag of `gaussstream serve`."""

import math
import numbers
import os
from dataclasses import dataclass, field

# The bytes of a request other than its matrix: the longest `mean` and `std`, and all other fields.
_MAX_NON_MATRIX_MSGPACK_BYTES = 2 * 2**20
MAX_NON_MATRIX_JSON_BYTES = 5 * 2**20
_MAX_JSON_NUMBER_BYTES = 32  # The longest float64, its separator and some indentation.


@dataclass(frozen=True, kw_only=True)
class Config:
    host: str = "127.0.0.1"
    port: int = 8765
    token: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False
    allow_plaintext: bool = False
    allow_origin: tuple[str, ...] | list[str] = ()
    tls_cert: str | os.PathLike[str] | None = None
    tls_key: str | os.PathLike[str] | None = None
    max_connections: int | None = None
    max_buffered_mib: float = 512
    max_cov: int = 2048
    max_factor: int = 2**22
    subscribe_timeout: float = 15
    idle_timeout: float = 600
    stall_timeout: float = 60

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise ValueError(f"port is {self.port}; it must be from 0 to 65535")
        if isinstance(self.allow_origin, str):
            raise TypeError(f"allow_origin is the string {self.allow_origin!r}; it must be a list of origins")
        for name in "allow_anonymous", "allow_plaintext":
            if (value := getattr(self, name)) not in (True, False):  # The string "false" is truthy.
                raise TypeError(f"{name} is {value!r}; it must be True or False")
        self._check_tls()
        self._check_limits()
        self._check_matrix_limits()

    @property
    def budget_bytes(self) -> int:
        """The buffer budget of each direction, which is half of `max_buffered_mib`."""
        return int(self.max_buffered_mib * 2**19)

    @property
    def max_matrix_entries(self) -> int:
        """A stream has at most one matrix."""
        return max(int(self.max_cov) ** 2, int(self.max_factor))

    @property
    def max_subscribe_bytes(self) -> int:
        return 8 * self.max_matrix_entries + _MAX_NON_MATRIX_MSGPACK_BYTES

    @property
    def max_body_bytes(self) -> int:
        """A POST body that could never fit in the inbound budget is too large, whatever the matrix limits are."""
        return min(_MAX_JSON_NUMBER_BYTES * self.max_matrix_entries + MAX_NON_MATRIX_JSON_BYTES, self.budget_bytes)

    def _check_tls(self) -> None:
        for name in "tls_cert", "tls_key":
            if getattr(self, name) == "":  # An unset shell variable must not disable TLS.
                raise ValueError(f"{name} is an empty string; it must be the path of a PEM file")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key requires tls_cert")
        if self.tls_cert and self.allow_plaintext:
            raise ValueError("pass tls_cert or allow_plaintext, not both: a TLS server accepts only TLS connections")

    def _check_limits(self) -> None:
        for name in "max_buffered_mib", "subscribe_timeout", "idle_timeout", "stall_timeout":
            value = getattr(self, name)
            if not isinstance(value, numbers.Real):
                raise TypeError(f"{name} is {value!r}; it must be a number")
            if not 0 < float(value) < math.inf:
                raise ValueError(f"{name} is {value}; it must be positive and finite")
        if self.max_connections is not None and (self.max_connections < 1 or self.max_connections % 1):
            raise ValueError(f"max_connections is {self.max_connections}; it must be a positive integer")

    def _check_matrix_limits(self) -> None:
        # This import loads NumPy, which `gaussstream --help` does not need.
        from gaussstream_client.core.fields.checks import MAX_COV_DIMENSION, MAX_FACTOR_ENTRIES, check_integer

        max_cov = check_integer("max_cov", self.max_cov, 1, MAX_COV_DIMENSION)
        max_factor = check_integer("max_factor", self.max_factor, 1, MAX_FACTOR_ENTRIES)
        required_mib = math.ceil(4 * self.max_subscribe_bytes / 2**20)  # It is charged twice, to half of the budget.
        if (max_cov > Config.max_cov or max_factor > Config.max_factor) and self.max_buffered_mib < required_mib:
            raise ValueError(
                f"with max_cov={max_cov} and max_factor={max_factor}, "
                f"max_buffered_mib must be at least {required_mib}, not {self.max_buffered_mib}"
            )

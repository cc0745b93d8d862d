"""The process's file descriptor limit, which bounds its number of connections."""

import sys

from .config import Config

_DEFAULT_MAX_CONNECTIONS = 10_000
_MAX_DESCRIPTORS = 2**20  # It replaces an infinite limit.

if sys.platform == "win32":

    def _get_descriptor_limit() -> int:
        return _MAX_DESCRIPTORS

    def raise_descriptor_limit() -> None:
        """Windows has no such limit on sockets."""

else:
    import resource

    def _replace_infinity(limit: int) -> int:
        return _MAX_DESCRIPTORS if limit == resource.RLIM_INFINITY else limit

    def _get_descriptor_limit() -> int:
        return _replace_infinity(resource.getrlimit(resource.RLIMIT_NOFILE)[0])

    def raise_descriptor_limit() -> None:
        """Find the highest soft limit by bisection: macOS reports no hard limit, but rejects values above a cap."""
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        accepted_limit = _get_descriptor_limit()
        rejected_limit = _replace_infinity(hard_limit) + 1
        while rejected_limit - accepted_limit > 1:
            midpoint = (accepted_limit + rejected_limit) // 2
            try:
                resource.setrlimit(resource.RLIMIT_NOFILE, (midpoint, hard_limit))
                accepted_limit = midpoint
            except (ValueError, OSError):
                rejected_limit = midpoint


def compute_connection_limits(config: Config) -> tuple[int, int]:
    """Return how many connections may be admitted, and how many more sockets may be pending or rejected."""
    descriptor_limit = _get_descriptor_limit()
    extra_socket_count = min(descriptor_limit // 8, 512)
    capacity = descriptor_limit - extra_socket_count - min(descriptor_limit // 4, 64)
    if config.max_connections and config.max_connections > capacity:
        raise ValueError(
            f"max_connections is {config.max_connections}; it can be at most {capacity} "
            f"with a limit of {descriptor_limit} file descriptors (raise it with `ulimit -n`)"
        )
    return config.max_connections or min(capacity, _DEFAULT_MAX_CONNECTIONS), extra_socket_count

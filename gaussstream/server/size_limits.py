"""The limits on the size of a request's body and of its matrix."""

from gaussstream_client.core.fields import Spec

from .config import Config
from .errors import RequestError


def create_size_error(config: Config) -> RequestError:
    """For fields that are rejected before they are fully decoded, when their size is not yet known."""
    return RequestError(
        "invalid",
        f"the fields are too large: this server accepts a cov of dimension up to {config.max_cov} (--max-cov), "
        f"or a factor of up to {config.max_factor} entries (--max-factor)",
    )


def check_body_size(config: Config, byte_count: int) -> None:
    if byte_count > config.max_body_bytes:
        message = (
            f"{create_size_error(config)}; the body has at least {byte_count} bytes, "
            f"and the limit is {config.max_body_bytes} bytes (at most half of --max-buffered-mib)"
        )
        raise RequestError("invalid", message, status=413)


def check_matrix_size(config: Config, spec: Spec) -> None:
    if spec.cov is not None and len(spec.cov) > config.max_cov:
        raise ValueError(f"cov has dimension {len(spec.cov)}; this server accepts up to {config.max_cov} (--max-cov)")
    if spec.factor is not None and spec.factor.size > config.max_factor:
        raise ValueError(
            f"factor has {spec.factor.size} entries; this server accepts up to {config.max_factor} (--max-factor)"
        )

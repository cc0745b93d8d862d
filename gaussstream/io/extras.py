"""Adds the install command to the error for a missing optional dependency."""

import contextlib
from collections.abc import Iterator

_PACKAGES_BY_EXTRA = {"lab": "scipy matplotlib", "dask": '"dask[array]"', "jax": "jax", "torch": "torch"}


@contextlib.contextmanager
def require_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"the module {error.name} is not installed: "
            f'run `pip install ".[{extra}]"` in a clone, or `pip install {_PACKAGES_BY_EXTRA[extra]}`',
            name=error.name,
        ) from None

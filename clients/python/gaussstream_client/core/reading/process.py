"""The identity of the current process, so that a stream that is bound to it never repeats its values in another."""

import os
import sys

identity = os.urandom(16)  # A pid is not unique across time or machines.
_is_forked = False


def is_worker() -> bool:
    """Whether a fork or `multiprocessing` started this process, as is true of joblib and Dask workers."""
    process_module = sys.modules.get("multiprocessing.process")
    return _is_forked or (process_module is not None and process_module.parent_process() is not None)


def _reset_identity_after_fork() -> None:
    global identity, _is_forked
    identity = os.urandom(16)
    _is_forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_identity_after_fork)

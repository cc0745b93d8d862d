"""Each kernel is checked against its known answer before it serves: a compiler or CPU fault must reach no client."""

from gaussstream.pipeline.known_answers import KNOWN_ANSWERS, compute_digest
from gaussstream_client.errors import GaussStreamError

_checked: set[str] = set()


def is_checked(kernel_names: tuple[str, ...]) -> bool:
    return _checked.issuperset(kernel_names)


def check_kernels(kernel_names: tuple[str, ...]) -> None:
    """It compiles them too, which can take seconds."""
    for name in sorted(set(kernel_names) - _checked):
        if name not in KNOWN_ANSWERS:
            raise GaussStreamError(f"self-test failed: the kernel {name!r} has no known answer")
        fields, expected = KNOWN_ANSWERS[name]
        if (digest := compute_digest(fields)) != expected:
            raise GaussStreamError(
                f"self-test failed: the kernel {name!r} gives {digest}; its known answer is {expected}"
            )
        _checked.add(name)


def check_default_kernel() -> None:
    """Any other kernel is checked when a stream first needs it."""
    check_kernels(("polar scaled float64",))

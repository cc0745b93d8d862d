"""Exposes a table of keywords to `help()`, `inspect.signature` and code completion."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")


def declare_keywords(table: type) -> Callable[[T], T]:
    """Expand the `**keywords` of a function or class in its signature, and describe them in its docstring.

    `table` is a TypedDict whose annotations have a `default` and a `help`.
    """

    def decorate_target(target: T) -> T:
        function: Any = vars(target)["__init__"] if isinstance(target, type) else target
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        lines = [inspect.cleandoc(target.__doc__ or ""), "", "Keywords:"]
        for name, hint in get_type_hints(table, include_extras=True).items():
            metadata = hint.__metadata__[0]
            lines += textwrap.wrap(f"{name}: {metadata.help}", 110, initial_indent=" " * 4, subsequent_indent=" " * 8)
            if name not in signature.parameters:
                keyword = inspect.Parameter.KEYWORD_ONLY
                parameters.append(
                    inspect.Parameter(name, keyword, default=metadata.default, annotation=hint.__origin__)
                )
        function.__signature__ = signature.replace(parameters=parameters)
        target.__doc__ = "\n".join(lines)
        return target

    return decorate_target

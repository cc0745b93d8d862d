"""The fields that describe a stream. Validation, defaults, checkpoints, protocol messages, query strings, flags and
help text all derive from this table.
"""

from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Annotated, Any, NamedTuple, SupportsIndex, TypedDict, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import checks, index, text
from .distributions import DISTRIBUTIONS

# They differ only for a `cov` that is singular, indefinite or asymmetric.
ALGORITHMS = ("gaussstream/1", "gaussstream/2", "gaussstream/3")
METHODS = tuple(dict.fromkeys(method for row in DISTRIBUTIONS.values() for method in row.methods))
_GAUSSIAN_DISTRIBUTIONS = tuple(name for name, row in DISTRIBUTIONS.items() if row.is_gaussian)
_SCALED_DISTRIBUTIONS = tuple(name for name, row in DISTRIBUTIONS.items() if row.is_scaled)
_PARAMETERS_HELP = " ".join(
    f"{name}: {', '.join(row.parameters)}{row.parameter_help}." for name, row in DISTRIBUTIONS.items() if row.parameters
)
_DEFAULT_METHODS_HELP = ", ".join(f"{row.methods[0]} for {name}" for name, row in DISTRIBUTIONS.items())


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


class FieldType(NamedTuple):
    """How a field's value is validated, parsed from text, and converted to JSON."""

    check: Callable[[str, Any], Any]
    from_text: Callable[[str, str], Any] = text.parse_string
    to_json: Callable[[Any], Any] = _convert_to_json
    axes: int = 0  # 1 if it may be a list, and 2 for a matrix.


FLAG = FieldType(checks.check_boolean, text.parse_boolean)
_ROW_INDEX = FieldType(checks.check_integer, text.parse_integer)
_VECTOR = FieldType(checks.check_scalar_or_vector, text.parse_numbers, axes=1)


class Field(NamedTuple):
    type: FieldType
    default: Any
    help: str
    is_always_stored: bool = False  # A checkpoint includes it even at its default.
    excludes: tuple[str, ...] = ()  # The fields that are mutually exclusive with it.
    distributions: tuple[str, ...] = tuple(DISTRIBUTIONS)  # The distributions that accept it.


class FieldsWithoutSeed(TypedDict, total=False):
    stream: Annotated[
        SupportsIndex | str,
        Field(FieldType(checks.check_stream_name), "", "The name of an independent substream.", is_always_stored=True),
    ]
    distribution: Annotated[
        str,
        Field(FieldType(checks.create_choice_check(DISTRIBUTIONS)), "normal", f"One of {', '.join(DISTRIBUTIONS)}."),
    ]
    parameters: Annotated[
        Sequence[float | None] | float,
        Field(FieldType(checks.check_parameter_list, text.parse_optional_numbers, axes=1), (), _PARAMETERS_HELP),
    ]
    method: Annotated[
        str | None,
        Field(
            FieldType(checks.create_choice_check(METHODS)),
            None,
            f"One of {', '.join(METHODS)}. The default is {_DEFAULT_METHODS_HELP}. "
            "Use ziggurat for the fastest long runs, and polar to keep the values of existing seeds. "
            "Use philox, which every distribution supports, for scattered reads, and sobol for quasi-random rows.",
            is_always_stored=True,
        ),
    ]
    shape: Annotated[
        ArrayLike | None,
        Field(
            FieldType(checks.check_shape, text.parse_shape, axes=1), (), "The shape of one row, such as 252 or 252,3."
        ),
    ]
    mean: Annotated[
        ArrayLike,
        Field(
            _VECTOR,
            0.0,
            "A number, or one for each index of the last axis.",
            is_always_stored=True,
            distributions=_SCALED_DISTRIBUTIONS,
        ),
    ]
    std: Annotated[
        ArrayLike,
        Field(
            _VECTOR,
            1.0,
            "The standard deviation: a number, or one for each index of the last axis.",
            is_always_stored=True,
            distributions=_SCALED_DISTRIBUTIONS,
        ),
    ]
    cov: Annotated[
        ArrayLike | None,
        Field(
            FieldType(checks.check_covariance, text.parse_square_matrix, axes=2),
            None,
            "A covariance matrix along the last axis, such as [[1,0.5],[0.5,1]], instead of std.",
            excludes=("std",),
            distributions=_GAUSSIAN_DISTRIBUTIONS,
        ),
    ]
    factor: Annotated[
        ArrayLike | None,
        Field(
            FieldType(checks.check_factor, text.parse_numbers, axes=2),
            None,
            "Any matrix A, instead of std or cov: the last axis is mean + A z.",
            excludes=("std", "cov"),
            distributions=_GAUSSIAN_DISTRIBUTIONS,
        ),
    ]
    bridge: Annotated[
        bool,
        Field(
            FLAG,
            False,
            "The first axis is time. Its increments are generated coarsest first, "
            "so doubling the step count preserves every path.",
            distributions=_GAUSSIAN_DISTRIBUTIONS,
        ),
    ]
    antithetic: Annotated[
        bool,
        Field(
            FLAG, False, "Follow each row with its reflection about the mean.", distributions=_GAUSSIAN_DISTRIBUTIONS
        ),
    ]
    dtype: Annotated[
        DTypeLike,
        Field(
            FieldType(checks.check_dtype, to_json=lambda dtype: f"float{8 * dtype.itemsize}"),
            checks.FLOAT64,
            "float64 (the default), or float32 for the same values rounded.",
            is_always_stored=True,
        ),
    ]
    select: Annotated[
        str | int | slice | EllipsisType | tuple[int | slice | EllipsisType, ...] | None,
        Field(
            FieldType(index.check_select),
            None,
            "A window on each row, such as 64:128,:64. Only the window is generated and sent.",
        ),
    ]
    position: Annotated[
        int,
        Field(_ROW_INDEX, 0, "The index of the first row.", is_always_stored=True),
    ]
    stop: Annotated[
        int | None,
        Field(_ROW_INDEX, None, "The row at which the stream ends."),
    ]
    algorithm: Annotated[
        str | None,
        Field(
            FieldType(checks.create_choice_check(ALGORITHMS)),
            None,
            "The version of the algorithm that defines the values, as stored in a checkpoint.",
            is_always_stored=True,
        ),
    ]


class Fields(FieldsWithoutSeed, total=False):
    seed: Annotated[
        SupportsIndex | str | None,
        Field(
            FieldType(checks.check_seed, to_json=str),
            None,
            "An integer below 2**128. The default is random.",
            is_always_stored=True,
        ),
    ]


_HINTS = get_type_hints(Fields, include_extras=True)
FIELDS: dict[str, Field] = {name: _HINTS[name].__metadata__[0] for name in ("seed", *_HINTS)}


def parse_text_fields(texts: Mapping[str, str]) -> dict[str, Any]:
    """Parse fields from flags or a query string. `Spec` validates the result."""
    checks.reject_unknown_fields(texts, FIELDS)
    return {name: FIELDS[name].type.from_text(name, value) for name, value in texts.items()}

"""A stream's fields, validated individually and for consistency."""

import copy
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .checks import FLOAT32, FLOAT64, MAX_OFFSET, check_integer, reject_unknown_fields
from .distributions import DISTRIBUTIONS, compute_truncation_bounds, fill_infinite_bounds, resolve_parameters
from .index import Index, compute_shape, parse_index, parse_items, resolve_items
from .symmetry import check_symmetry
from .table import ALGORITHMS, FIELDS

_MAX_Z_SCORE = 12.0  # No method reaches it: see docs/internals/theory.md.
_MAX_FLOATS = {dtype: float(np.finfo(dtype).max) for dtype in (FLOAT64, FLOAT32)}
SOBOL_ROWS_HINT = (
    "A row must contain all of one path's noise, as with shape=252 or shape=(252, 3). "
    "Successive rows are not independent, so reshaping them into time steps biases the results"
)
_POSITION_FIELDS = ("position", "stop")
_NO_DTYPE = object()  # None is unsuitable, because NumPy accepts it as a dtype.


class Spec:
    """Each field of the table is an attribute. One that is absent or None has its default."""

    seed: int
    stream: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    position: int
    stop: int | None

    # Derived attributes, with the values that the default fields imply.
    row_shape: tuple[int, ...] = ()
    row_size = 1  # Both describe a row after `select` is applied.
    window: list[Any] | None = None  # The selection on each axis: a range or an integer.
    noise_shape: tuple[int, ...] = ()  # The shape of the independent values that generate one row.
    max_rows = MAX_OFFSET
    end = MAX_OFFSET  # The row at which the stream ends: `stop`, or `max_rows`.
    has_scalar_moments = True  # All values share one mean and one std.
    is_standard_normal = True  # Rows are single, independent N(0, 1) values.
    fast_path_dtype: object = np.float64  # A `dtype` for `standard_normal` that needs no further checks.
    non_default_fields: frozenset[str] = frozenset()  # The fields that are not at their defaults.

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...

    def __init__(self, fields: Mapping[str, Any], count: int | None = None) -> None:
        seed = fields.get("seed")
        self.is_seeded = seed is not None
        self.seed = FIELDS["seed"].type.check("seed", seed) if self.is_seeded else int.from_bytes(os.urandom(16))
        self.method: str = "polar"
        self.algorithm: str = ALGORITHMS[0]
        if len(fields) > ("seed" in fields):
            self._set_fields(fields)
            self._derive_attributes(fields)
        if count is not None:
            self.stop = self.end = self.get_stop_after(count)

    def _set_fields(self, fields: Mapping[str, Any]) -> None:
        reject_unknown_fields(fields, FIELDS)
        non_default_names = set()
        for name, raw_value in fields.items():
            if raw_value is not None and name != "seed":
                field = FIELDS[name]
                value = field.type.check(name, raw_value)
                setattr(self, name, value)
                if isinstance(value, np.ndarray) or value != field.default:
                    non_default_names.add(name)
        self.non_default_fields = frozenset(non_default_names)
        for name in non_default_names:
            for other in non_default_names.intersection(FIELDS[name].excludes):
                raise ValueError(f"specify {other} or {name}, not both")

    def _derive_attributes(self, fields: Mapping[str, Any]) -> None:
        if self.cov is not None:
            if fields.get("algorithm") is None:
                self.algorithm = ALGORITHMS[-1]
            check_symmetry(self.cov, self.algorithm)
        self.tables: dict[str, Any] = {}  # A cache of precomputed tables, shared with copies.
        self._resolve_distribution(fields)
        self._resolve_shape()
        self._check_range()
        self.noise_shape = self.shape if self.factor is None else (*self.shape[:-1], self.factor.shape[1])
        self._check_path_shape()
        self.row_shape = self.shape
        if self.select is not None:
            self._resolve_window()
        self.row_size = math.prod(self.row_shape)
        self.end = self.max_rows = MAX_OFFSET // max(math.prod(self.shape), math.prod(self.noise_shape))
        if self.stop is not None:
            self.end = check_integer("stop", self.stop, 0, self.end)
        check_integer("position", self.position, 0, self.end)
        self.is_standard_normal = self.non_default_fields <= {
            "stream",
            "method",
            "dtype",
            "algorithm",
            *_POSITION_FIELDS,
        }
        self.fast_path_dtype = self.dtype.type if self.is_standard_normal else _NO_DTYPE

    def _resolve_distribution(self, fields: Mapping[str, Any]) -> None:
        name = self.distribution
        for field in self.non_default_fields:
            if name not in FIELDS[field].distributions:
                raise ValueError(f"{field} needs distribution {' or '.join(FIELDS[field].distributions)}, not {name}")
        methods = DISTRIBUTIONS[name].methods
        if fields.get("method") is None:
            self.method = methods[0]
        elif self.method not in methods:
            raise ValueError(f"method must be {' or '.join(methods)} for distribution {name}, not {self.method}")
        self.parameters: tuple[Any, ...] = resolve_parameters(name, self.parameters, self.dtype)

    def _resolve_shape(self) -> None:
        """Vectors and matrices act along the last axis, and determine the shape if it is unspecified."""
        for name in filter(self.non_default_fields.__contains__, FIELDS):
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                self.has_scalar_moments = False
                self.shape = self.shape or (len(value),)
                if len(value) != self.shape[-1]:
                    raise ValueError(f"{name} has length {len(value)}, but the last axis of shape is {self.shape[-1]}")

    def _check_path_shape(self) -> None:
        if self.method == "sobol" and not self.shape:
            raise ValueError(f"method sobol needs a shape. {SOBOL_ROWS_HINT}")
        if self.bridge and not self.shape:
            raise ValueError("bridge needs a shape, whose first axis is time")
        if self.bridge and len(self.shape) < 2 and (self.cov is not None or self.factor is not None):
            matrix = "factor" if self.cov is None else "cov"
            raise ValueError(
                f"bridge with {matrix} needs a shape of two axes, not {self.shape}: time, then the matrix rows"
            )

    def _resolve_window(self) -> None:
        try:
            self.window = resolve_items("select", parse_items("select", self.select), self.shape)
        except IndexError as error:
            raise ValueError(f"{error}: shape is {self.shape}") from None
        self.row_shape = compute_shape(self.window)
        if 0 in self.row_shape:
            raise ValueError(f"select={self.select} selects no elements of shape {self.shape}")

    def _check_range(self) -> None:
        if self.non_default_fields.isdisjoint(("mean", "std", "cov", "factor", "parameters")):
            return
        distribution = DISTRIBUTIONS[self.distribution]
        is_affine = not (distribution.is_exponentiated or distribution.is_truncated)
        if self.has_scalar_moments and is_affine and 0 <= self.std < 1e30 > abs(self.mean):
            return  # The common case avoids the overhead of NumPy calls.
        if np.min(self.std) < 0:
            raise ValueError(f"std must not be negative, but contains {np.min(self.std):g}")
        max_float = _MAX_FLOATS[self.dtype]
        with np.errstate(over="ignore", under="ignore"):
            name, column_std = self._compute_column_std()
            if distribution.is_exponentiated:
                can_overflow = np.max(self.mean + _MAX_Z_SCORE * column_std) > math.log(max_float)
            else:
                max_z_score = self._compute_max_z_score()
                can_overflow = np.max(abs(self.mean) / 32 + column_std * (max_z_score / 32)) > max_float / 32
        if can_overflow:
            raise ValueError(f"mean and {name} could overflow {self.dtype.name}, whose maximum is {max_float:.3g}")
        if distribution.is_truncated:
            compute_truncation_bounds(self.parameters, self.mean, self.std, self.dtype)

    def _compute_column_std(self) -> tuple[str, Any]:
        """Return the name of the field that determines each column's standard deviation, and those deviations."""
        if self.cov is not None:
            return "cov", np.sqrt(np.abs(self.cov.diagonal()))
        if self.factor is not None:
            return "factor", np.sqrt(np.einsum("ij,ij->i", self.factor, self.factor))
        return "std", self.std

    def _compute_max_z_score(self) -> float:
        """Return an upper bound on a value's distance from the mean, in standard deviations."""
        if DISTRIBUTIONS[self.distribution].is_truncated:
            low, high = fill_infinite_bounds(*self.parameters)
            return max(low, -high, 0.0) + _MAX_Z_SCORE
        matrix = self.factor if self.cov is None else self.cov
        return _MAX_Z_SCORE if matrix is None else 1.01 * _MAX_Z_SCORE * math.sqrt(matrix.shape[1])

    def index(self, index: Any, allow_arrays: bool = False) -> Index:
        """Validate an index into the rows, as they are after `select`."""
        return parse_index(index, self.row_shape, self.end, self.stop is not None, allow_arrays)

    def with_position(self, position: int) -> "Spec":
        """Return a copy at another row. The caller has selected its values explicitly, so it counts as seeded."""
        spec = copy.copy(self)
        spec.position = check_integer("row", position, 0, self.end)
        spec.is_seeded = True
        return spec

    def with_stream(self, stream: str) -> "Spec":
        """Return a copy with another stream name, at row 0 and with no stop."""
        spec = self.with_position(0)
        spec.stream = FIELDS["stream"].type.check("stream", stream)
        spec.stop = None
        spec.end = self.max_rows
        return spec

    def get_stop_after(self, count: int) -> int:
        """Return the position after `count` more rows."""
        return self.position + check_integer("count", count, 0, self.end - self.position)

    def resolve_chunk_size(self, size: int | None, name: str = "size") -> int:
        """Return the row count of a chunk: `size`, or by default about 1 MiB."""
        if size is None:
            return max(2**20 // (self.row_size * self.dtype.itemsize), 1)
        return check_integer(name, size, 1)

    def describe(self) -> dict[str, Any]:
        """Return the fields that determine the values: JSON-safe, except that vectors and matrices stay arrays."""
        omitted = {*_POSITION_FIELDS, *(other for name in self.non_default_fields for other in FIELDS[name].excludes)}
        fields = {}
        for name, field in FIELDS.items():
            value = getattr(self, name)
            if value is field.default and not field.is_always_stored:  # The fast path for most fields.
                continue
            if isinstance(value, np.ndarray):
                fields[name] = value
            elif name in omitted or self.distribution not in field.distributions:
                continue
            elif field.is_always_stored or value != field.default:
                fields[name] = field.type.to_json(value)
        return fields

    def describe_position(self, position: int) -> dict[str, int]:
        return {"position": position} if self.stop is None else {"position": position, "stop": self.stop}

    def checkpoint(self, position: int) -> dict[str, Any]:
        fields = {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in self.describe().items()}
        return fields | self.describe_position(position)


for _name, _field in FIELDS.items():
    setattr(Spec, _name, _field.default)

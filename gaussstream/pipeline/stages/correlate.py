"""mean + A·z along the last axis, where A is `factor`, or the factor of `cov`."""

import numpy as np

from gaussstream.kernel.backends.cpu import matrix
from gaussstream_client.core.fields import Array, Spec

from ..covariance import factor_covariance
from ..scratch import Scratch
from .stage import Stage, Step, get_cached_table

_MAX_CACHED_BYTES = 2**18  # A larger matrix is read from main memory, so each pass should serve many vectors.
_MAX_NOISE_VALUES = 2**22
_MAX_STRIP_VALUES = 2**14  # Of one long vector. A bridge needs scratch space for this many at each of its levels.
PACKED_MATRIX = "packed matrix"  # Its name in `Spec.tables`.


def count_packed_bytes(entries: Array) -> int:
    row_count, column_count = entries.shape
    return int(8 * (row_count + -row_count % matrix.PANEL) * column_count)


def pack_matrix(spec: Spec) -> tuple[Array, Array]:
    return matrix.pack_panels(spec.factor if spec.cov is None else factor_covariance(spec.cov, spec.algorithm))


def _pad_mean(spec: Spec) -> Array:
    return np.pad(np.broadcast_to(spec.mean, spec.shape[-1]), (0, matrix.PANEL))


class Correlate(Step):
    """Building one factors `cov`, which can be slow."""

    supports_cropping = True

    def __init__(self, spec: Spec, upstream: Stage) -> None:
        super().__init__(spec, upstream)
        self._panels, self._depths = get_cached_table(spec, PACKED_MATRIX, lambda: pack_matrix(spec))
        self._rows = spec.shape[-1]
        self._columns = spec.noise_shape[-1]
        self._mean = get_cached_table(spec, "padded mean", lambda: _pad_mean(spec))
        longer_dimension = max(self._rows, self._columns)
        values = (
            max(Step.tile, min(96 * longer_dimension, _MAX_NOISE_VALUES))
            if self._panels.nbytes > _MAX_CACHED_BYTES
            else Step.tile
        )
        self._vectors = max(values // longer_dimension // matrix.GROUP * matrix.GROUP, 1)
        self.tile = max(self._vectors * self._rows, Step.tile // self._rows * self._rows)
        self.nbytes += self._panels.nbytes + self._mean.nbytes + 8 * self._columns
        self.start_cost += self._rows
        self.nanoseconds = self.nanoseconds * self._columns / self._rows + self._columns / min(25, 2 * self._rows)

    @staticmethod
    def applies_to(spec: Spec) -> bool:
        return spec.cov is not None or spec.factor is not None

    def fill(self, offset: int, out: Array) -> None:
        done = 0
        while done < out.size:
            vector, first = divmod(offset + done, self._rows)
            count = 1 if first else min(max((out.size - done) // self._rows, 1), self._vectors)
            chunk = out[done : done + count * self._rows - first]
            with Scratch(count * self._columns) as z:
                strip_size = z.size if count > 1 else _MAX_STRIP_VALUES
                for start in range(0, z.size, strip_size):
                    self._upstream.fill(vector * self._columns + start, z[start : start + strip_size])
                matrix.multiply_vectors(self._panels, self._depths, self._mean, self._columns, z, first, chunk)
            done += chunk.size

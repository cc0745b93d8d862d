"""What a connection reads, which is a stream or an index into it, and its set-up within the server's limits."""

from functools import partial
from weakref import WeakValueDictionary

from gaussstream.pipeline.sampler import Sampler
from gaussstream.pipeline.stages import correlate
from gaussstream_client.core.fields import MAX_OFFSET, Array, Spec
from gaussstream_client.core.fields.index import Index
from gaussstream_client.errors import GaussStreamError

from .admission import AdmissionController, Connection
from .budget import UNCHARGED_BYTES
from .errors import RequestError
from .selftest import check_kernels, is_checked
from .size_limits import check_matrix_size
from .slices import SliceController
from .tables import SharedMatrix, SobolTables, hash_matrix
from .workers import Scheduler


class StreamView:
    """All of a stream's values, or only those at `index`."""

    def __init__(
        self, spec: Spec, sampler: Sampler, sobol_tables: SobolTables | None, index: Index | None = None
    ) -> None:
        self.spec = spec
        self.sampler = sampler
        self.sobol_tables = sobol_tables
        self.index = index
        self.shared_matrix: SharedMatrix | None = None
        self.slice_controller = SliceController()
        self.dtype = spec.dtype
        self.log_label = f"stream={spec.stream!a} method={spec.method}"
        # None for an unbounded stream, which ends only at `max_offset`.
        self.end_offset = None if spec.stop is None else spec.stop * spec.row_size
        if index:
            self.end_offset = index.size
        # A plain stream may end within a row, but a window or a factor requires complete rows.
        self.max_offset = MAX_OFFSET if spec.row_shape == spec.noise_shape else spec.max_rows * spec.row_size

    def free_request_matrix(self) -> None:
        """The sampler has a packed copy of the matrix, and only that copy is charged to the budget."""
        self.spec.cov = self.spec.factor = None  # type: ignore[attr-defined]

    def charge_tables(self, connection: Connection, extra_bytes: int = 0) -> None:
        """Charge the inbound budget for the tables and `extra_bytes`, instead of the request that described them."""
        shared = self.shared_matrix
        connection.set_stored_bytes(self.sampler.stage.nbytes - (shared.nbytes if shared else 0) + extra_bytes)
        if shared:
            shared.acquire_reference(connection)


class StreamViewFactory:
    """Builds views off the event loop where that is slow. The first use of each kernel compiles and checks it."""

    def __init__(self, admission: AdmissionController, scheduler: Scheduler) -> None:
        self._admission = admission
        self._scheduler = scheduler
        self._shared_matrices: WeakValueDictionary[bytes, SharedMatrix] = WeakValueDictionary()

    async def open_stream(self, connection: Connection, spec: Spec) -> StreamView:
        check_matrix_size(self._admission.config, spec)
        matrix = spec.factor if spec.cov is None else spec.cov
        shared_matrix = None
        setup_bytes = 0
        if matrix is not None:
            await self._check_kernels(connection, ("correlate",))
            setup_bytes = matrix.nbytes
            if correlate.count_packed_bytes(matrix) > UNCHARGED_BYTES // 2:
                shared_matrix = await self._load_matrix(connection, spec, matrix)
                setup_bytes = 8 * len(matrix)  # Only the mean of each row remains to be built.
        sampler = await self._scheduler.run_setup(connection, setup_bytes, partial(Sampler, spec))
        await self._check_kernels(connection, sampler.stage.kernel_names)
        sobol_tables = None
        if spec.method == "sobol":
            sobol_tables = SobolTables(self._admission.outbound_budget, sampler.get_sobol_stages())
            connection.release_callbacks.append(sobol_tables.release)
        view = StreamView(spec, sampler, sobol_tables)
        view.shared_matrix = shared_matrix
        return view

    async def open_index(self, connection: Connection, base_view: StreamView, index_text: object) -> StreamView:
        """`index_text` is the `index` field of a message. If it is None, the result is `base_view`."""
        if index_text is None:
            return base_view
        if not isinstance(index_text, str):
            raise TypeError(f"index must be a string such as '10,64:128,:64', not {type(index_text).__name__}")
        try:
            index = base_view.spec.index(index_text)
        except IndexError as error:
            raise ValueError(str(error)) from None
        sampler = base_view.sampler.with_index(index) if index.size else base_view.sampler
        await self._check_kernels(connection, sampler.stage.kernel_names)
        return StreamView(base_view.spec, sampler, base_view.sobol_tables, index)

    async def _load_matrix(self, connection: Connection, spec: Spec, matrix: Array) -> SharedMatrix:
        """Store the packed `matrix` in `spec.tables`, reusing another stream's if it is equal."""
        digest = await self._scheduler.run_setup(connection, matrix.nbytes, partial(hash_matrix, spec, matrix))

        def pack_unless_shared() -> SharedMatrix:
            shared = self._shared_matrices.get(digest)  # Another stream may have packed it while this job was queued.
            if not shared:
                shared = SharedMatrix(self._admission.inbound_budget, correlate.pack_matrix(spec))
                self._shared_matrices[digest] = shared
            return shared

        shared = self._shared_matrices.get(digest)
        if not shared:
            packed_bytes = correlate.count_packed_bytes(matrix)
            connection.reserve_table_bytes(packed_bytes)
            shared = await self._scheduler.run_setup(connection, packed_bytes, pack_unless_shared)
        spec.tables[correlate.PACKED_MATRIX] = shared.packed
        return shared

    async def _check_kernels(self, connection: Connection, kernel_names: tuple[str, ...]) -> None:
        if not is_checked(kernel_names):
            try:
                await self._scheduler.run_compilation(connection, partial(check_kernels, kernel_names))
            except GaussStreamError as error:
                raise RequestError("internal", str(error)) from None

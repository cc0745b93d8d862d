"""The state of an Rng. Its bit generator stores it, as NumPy's interface requires."""

import operator
import threading
from typing import Any, Self

import numpy as np

from gaussstream_client.core.fields import Spec, check_integer
from gaussstream_client.core.reading import process

from .keys import PERIOD, derive_seed
from .methods import POSITION_NAMES, MethodTable
from .positions import ProcessGuard
from .seeding import ORIGINAL_ALGORITHM, check_algorithm, encode_entropy, resolve_seed

_MAX_SPAWN_COUNT = 2**32 - 1  # As in NumPy.
_FORK_ERROR_MESSAGE = (
    "this unseeded default_rng was created in another process, so every worker would repeat the same values; "
    "pass each worker a child from rng.spawn(worker_count), or use default_rng(rng.seed, stream=worker_number)"
)
_spawn_lock = threading.RLock()


class SharedState:
    """A seed, a stream name and an algorithm, with their positions and the count of spawns."""

    def __init__(self, spec: Spec, algorithm: str) -> None:
        self.guard = ProcessGuard(spec)
        self.reseed(spec, algorithm)

    def reseed(self, spec: Spec, algorithm: str) -> None:
        self.spec = spec
        self.algorithm = algorithm
        self.guard.fork_error_message = "" if spec.is_seeded else _FORK_ERROR_MESSAGE
        self.methods = MethodTable(spec, algorithm, self.guard)
        self.pcg64_seed = derive_seed("pcg64", "", spec)
        self.spawn_count = 0

    def advance_positions(self, delta: int) -> None:
        with self.guard.lock:
            for position in self.methods.positions.values():
                position.seek(delta, is_relative=True)

    def reserve_spawn_indices(self, count: int) -> range:
        self.guard.check_usable()
        with _spawn_lock:
            first = self.spawn_count
            self.spawn_count += check_integer("n_children", count, 0, _MAX_SPAWN_COUNT - first)
            return range(first, self.spawn_count)

    def to_dict(self) -> dict[str, Any]:
        return {
            "algorithm": self.algorithm,
            "seed": str(self.spec.seed),
            "stream": self.spec.stream,
            "positions": {name: position.get_value() for name, position in self.methods.positions.items()},
            "spawns": self.spawn_count,
        }

    def restore_snapshot(self, spec: Spec, algorithm: str, positions: dict[str, int], spawn_count: int) -> None:
        """A state from another generator or process is an explicit choice of values, so it counts as seeded."""
        has_same_keys = (spec.seed, spec.stream, algorithm) == (self.spec.seed, self.spec.stream, self.algorithm)
        if not has_same_keys or self.guard.process != process.identity:
            self.reseed(spec, algorithm)
        for name, offset in positions.items():
            self.methods.positions[name].seek(offset)
        self.spawn_count = spawn_count


def _parse_state(saved: Any) -> tuple[Spec, str, dict[str, int], int]:
    """The arguments of `SharedState.restore_snapshot`, from the result of `SharedState.to_dict`."""
    if not isinstance(saved, dict):
        raise TypeError(f"state['gaussstream'] must be a dict, not {type(saved).__name__}")
    try:
        spec = Spec({"seed": str(saved["seed"]), "stream": saved["stream"]})
        algorithm = check_algorithm(saved.get("algorithm", ORIGINAL_ALGORITHM))
        saved_positions = saved["positions"]
        positions = {
            name: check_integer(f"the {name} position", saved_positions[name], 0, PERIOD - 1) for name in POSITION_NAMES
        }
        return spec, algorithm, positions, check_integer("spawns", saved["spawns"], 0, _MAX_SPAWN_COUNT)
    except KeyError as error:
        raise ValueError(f"state['gaussstream'] must come from a default_rng, but it lacks {error}") from None


class _SharedSeedSequence(np.random.SeedSequence):
    """SciPy spawns from the seed sequence itself, so this subclass stores its spawn count in the shared state.

    Its words and children come from the PCG64 seed. That is a hash, so `entropy` encodes the generator's arguments.
    """

    def __init__(self, state: SharedState) -> None:
        super().__init__(state.pcg64_seed)
        self.shared_state = state

    @property
    def entropy(self) -> int:  # type: ignore[override]
        return encode_entropy(self.shared_state.spec, self.shared_state.algorithm)

    @property
    def n_children_spawned(self) -> int:  # type: ignore[override]
        return self.shared_state.spawn_count

    def spawn(self, n_children: int) -> list[Any]:
        shared_state = self.shared_state
        return [
            np.random.SeedSequence(shared_state.pcg64_seed, spawn_key=(i,))
            for i in shared_state.reserve_spawn_indices(n_children)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_seed_sequence, (self.entropy, self.n_children_spawned)

    def __repr__(self) -> str:
        return repr(np.random.SeedSequence(self.entropy, n_children_spawned=self.n_children_spawned))


def restore_seed_sequence(entropy: int, spawn_count: int) -> _SharedSeedSequence:
    """Stored pickles name this function."""
    state = SharedState(*resolve_seed(entropy))
    state.spawn_count = spawn_count
    return _SharedSeedSequence(state)


class _ProcessCheckingLock:
    """Each of NumPy's own methods acquires the bit generator's lock, so the lock raises ForkError in a worker."""

    def __init__(self, guard: ProcessGuard, lock: Any) -> None:
        self._guard = guard
        self._lock = lock

    def acquire(self, *args: Any, **options: Any) -> Any:
        self._guard.check_usable()
        return self._lock.acquire(*args, **options)

    def release(self, *_: object) -> None:
        self._lock.release()

    __enter__ = acquire
    __exit__ = release


class PCG64(np.random.PCG64):
    """Its `state` also covers the native methods. NumPy checks a state against this class's name."""

    def __new__(cls, seed: Any = None) -> Any:
        # NumPy and SciPy call `type(bit_generator)(seed)` to create a bit generator, which has no native methods.
        return super().__new__(cls) if isinstance(seed, SharedState) else np.random.PCG64(seed)

    def __init__(self, seed: SharedState) -> None:
        self.shared_state = seed
        super().__init__(_SharedSeedSequence(seed))

    @property
    def lock(self) -> Any:  # type: ignore[override]
        guard = self.shared_state.guard
        if guard.fork_error_message and guard.process != process.identity:
            return _ProcessCheckingLock(guard, super().lock)
        return super().lock

    @property
    def state(self) -> Any:
        """PCG64's state, and under "gaussstream" the algorithm, seed, stream, positions and count of spawns."""
        return {**super().state, "gaussstream": self.shared_state.to_dict()}

    @state.setter
    def state(self, state: Any) -> None:
        parsed = _parse_state(state["gaussstream"]) if isinstance(state, dict) and "gaussstream" in state else None
        np.random.PCG64.state.__set__(self, state)  # type: ignore[attr-defined]
        if parsed is None:  # A plain PCG64 state must determine the native methods' values too.
            seed = [int(state["state"]["state"]), int(state["state"]["inc"]), int(bool(state["has_uint32"]))]
            parsed = (*resolve_seed(seed), dict.fromkeys(POSITION_NAMES, 0), 0)
        self.shared_state.restore_snapshot(*parsed)

    def advance(self, delta: int) -> Self:
        """Advance PCG64 and every position of the native methods by `delta`, modulo 2**128."""
        delta = operator.index(delta)
        self.shared_state.guard.check_usable()
        super().advance(delta)
        self.shared_state.advance_positions(delta)
        return self

    def random_raw(self, size: Any = None, output: Any = True) -> Any:
        self.shared_state.guard.check_usable()
        return super().random_raw(size, output)

    def __reduce__(self) -> tuple[Any, ...]:
        guard = self.shared_state.guard
        guard.check_usable()
        return restored, (self.state, guard.process if guard.fork_error_message else None)


def restored(state: dict[str, Any], unseeded_in: bytes | None) -> PCG64:
    """Stored pickles name this function. The first draw raises, not this: an error here would hang a Pool."""
    spec, algorithm, _, _ = _parse_state(state["gaussstream"])
    spec.is_seeded = unseeded_in is None
    bit_generator = PCG64(SharedState(spec, algorithm))
    bit_generator.state = state
    if unseeded_in is not None:
        bit_generator.shared_state.guard.process = unseeded_in
    return bit_generator

"""The C client over loopback, against what a C or C++ program can generate locally."""

import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .timing import Row
from .transfers import TRANSFER_COUNT, run_server

_VALUES_PER_CALL = 2**14
_CLIENT_DIRECTORY = Path(__file__).parents[1] / "clients/c"
_PEER_LABELS = {"gsl": "GSL's ziggurat", "std": "`std::normal_distribution`"}


def _capture_output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def _build_reader(program: Path) -> None:
    """GSL is linked statically, which saves the peer an indirect call for each value."""
    sources = [Path(__file__).with_name("c_reader.cpp"), _CLIENT_DIRECTORY / "gaussstream.c"]
    libraries = ["-l:libgsl.a", "-lcurl", "-pthread"]
    _capture_output("c++", "-O3", "-march=native", f"-I{_CLIENT_DIRECTORY}", *sources, *libraries, "-o", program)


def _find_fastest_engine(program: Path, library: str) -> str:
    """A short run selects the six fastest engines, and a longer run ranks them."""
    engines = [line.split()[1] for line in _capture_output(program).splitlines() if line.startswith(library)]
    for count in 2**18, 2**24:
        times = {
            name: min(float(_capture_output(program, count, _VALUES_PER_CALL, library, name)) for _ in range(3))
            for name in engines
        }
        engines = sorted(times, key=times.__getitem__)[:6]
    return engines[0]


def measure_c_client() -> Iterator[Row]:
    if not all(map(shutil.which, ["c++", "gsl-config", "curl-config"])):
        return
    with tempfile.TemporaryDirectory() as temporary_directory, run_server() as url:
        program = Path(temporary_directory, "c_reader")
        _build_reader(program)
        engines = {library: _find_fastest_engine(program, library) for library in _PEER_LABELS}
        jobs = [
            (_VALUES_PER_CALL, "gaussstream", url),
            (1, "gaussstream", url),
            *((_VALUES_PER_CALL, *peer) for peer in engines.items()),
        ]
        round_times = [[float(_capture_output(program, TRANSFER_COUNT, *job)) for job in jobs] for _ in range(4)][1:]
    our_time, single_value_time, *peer_times = map(statistics.median, zip(*round_times, strict=True))
    labels = [f"{_PEER_LABELS[library]} on `{engine}`, locally" for library, engine in engines.items()]
    peers = dict(zip(labels, peer_times, strict=True))
    fastest = min(peers, key=peers.__getitem__)
    yield Row("The C client", fastest, our_time, peers[fastest], TRANSFER_COUNT)
    yield Row("The C client, one value to a call", fastest, single_value_time, peers[fastest], TRANSFER_COUNT)

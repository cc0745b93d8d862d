"""`gaussstream check` runs the statistical tests on a stream or a file."""

import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gaussstream.stats.battery import MIN_P_VALUE, MIN_SAMPLE_SIZE, Battery, Result, run_correlation_test
from gaussstream.stats.scores import Scores
from gaussstream_client.core.fields import FIELDS, Array, Spec

from .fields import build_spec
from .flag_values import parse_count
from .flags import ACCESS_FLAGS, reject_flags
from .output import track_progress
from .sources import read_file, read_stream

_ADJACENT_SAMPLE_DIVISOR = 20  # Adjacent streams are compared on 1/20 of the sample size.
_DISTRIBUTION_FIELDS = ("distribution", "parameters", "mean", "std", "cov", "factor", "dtype")


def _align_to_vectors(chunks: Iterable[Array], vector_size: int) -> Iterator[Array]:
    remainder = np.empty(0)
    for chunk in chunks:
        values = np.concatenate([remainder, chunk]) if remainder.size else chunk
        vectors, remainder = np.split(values, [values.size - values.size % vector_size])
        if vectors.size:
            yield vectors
    if remainder.size:
        raise ValueError(f"the last vector in FILE has length {remainder.size}; expected {vector_size}")


def _limit_values(chunks: Iterable[Array], count: int) -> Iterator[Array]:
    remaining_count = count
    for chunk in chunks:
        yield chunk[:remaining_count]
        remaining_count -= chunk.size
        if remaining_count <= 0:
            return
    raise ValueError(f"-n is {count}, but the input has only {count - remaining_count} values")


def _score_file(args: Namespace, spec: Spec, scores: Scores) -> Iterator[Array]:
    # With --distribution, --dtype also specifies the rounding of the values, so it is valid for every input format.
    if "distribution" in spec.non_default_fields:
        args = Namespace(**vars(args) | {"dtype": None})
    return map(scores, _align_to_vectors(read_file(args, raw_dtype=spec.dtype.str), scores.vector_size))


def _score_stream(args: Namespace, spec: Spec, scores: Scores, count: int, **overrides: Any) -> Iterator[Array]:
    row_count = -(-count // (spec.row_size // scores.vector_size * scores.scores_per_vector))
    chunks = read_stream(args, spec.checkpoint(spec.position) | overrides, row_count)
    return _limit_values(map(scores, _align_to_vectors(chunks, scores.vector_size)), count)


def _correlate_adjacent_streams(args: Namespace, spec: Spec, scores: Scores, sample_size: int) -> Iterator[Result]:
    count = max(sample_size // _ADJACENT_SAMPLE_DIVISOR, MIN_SAMPLE_SIZE)
    prefix = spec.stream.rstrip("0123456789")
    next_stream = prefix[:50] + str(int(spec.stream[len(prefix) :][:30] or 0) + 1)
    for field, value in ("seed", (spec.seed + 1) % 2**128), ("stream", next_stream):
        chunks = _score_stream(args, spec, scores, count)
        adjacent_chunks = _score_stream(args, spec, scores, count, **{field: value})
        chunk_pairs = zip(chunks, adjacent_chunks, strict=True)
        yield run_correlation_test(f"correlation with the next {field}", chunk_pairs)


def run_command(args: Namespace) -> int:
    count = None if args.file and args.n is None else parse_count("-n", args.n or "1e8", MIN_SAMPLE_SIZE)
    if args.file:
        stream_flags = [name for name in FIELDS if name not in _DISTRIBUTION_FIELDS]
        reject_flags(args, [*stream_flags, "url", *ACCESS_FLAGS], "with FILE")
    else:
        reject_flags(args, ["column", "raw"], "without FILE")

    spec = build_spec(args)
    scores = Scores(spec)
    if args.file:
        label = args.file
        chunks = _score_file(args, spec, scores)
        if count:
            chunks = _limit_values(chunks, count)
    else:
        assert count
        label = f"{spec.method}, seed {spec.seed}"
        chunks = _score_stream(args, spec, scores, count)
    if "distribution" in spec.non_default_fields:
        label += f", as normal scores of {spec.distribution}"

    battery = Battery()
    start_time = time.perf_counter()
    for chunk in track_progress(chunks, count):
        battery.add_values(chunk)
    results = battery.compute_results()
    if scores.has_restricted_support:
        impossible_count = scores.impossible_count
        results.append(Result("impossible values", str(impossible_count), 0.0 if impossible_count else 1.0))
    if not args.file:
        results += _correlate_adjacent_streams(args, spec, scores, battery.sample_size)
    rate = battery.sample_size / (time.perf_counter() - start_time) / 1e6

    print(f"{battery.sample_size:,} values of {label}, at {rate:.0f} M values/s\n\n{'test':34}{'found':>26}{'p':>11}")
    for result in results:
        print(f"{result.name:34}{result.statistic:>26}{result.p_value:11.3g}{'' if result.has_passed else '  FAIL'}")
    failure_count = sum(not result.has_passed for result in results)
    outcome = "FAIL" if failure_count else "PASS"
    print(f"\n{outcome}: {failure_count} of {len(results)} tests have p below {MIN_P_VALUE:g}")
    return 1 if failure_count else 0

"""Slice sizes under simulated costs, with no real clock."""

import pytest

from gaussstream.server.slices import TARGET_SLICE_SECONDS, SliceController

MAX_COUNT = 131_000


def run_slices(get_actual_seconds, estimated_value_seconds, slice_count=60):
    """Return (plan, seconds, was_aborted) for each slice."""
    controller = SliceController()
    history = []
    for _ in range(slice_count):
        plan = controller.plan_slice(MAX_COUNT, 1e-5, estimated_value_seconds)
        seconds = get_actual_seconds(plan.value_count)
        was_aborted = seconds > plan.max_seconds
        if was_aborted:
            controller.record_abort(plan)
        else:
            controller.record_completion(plan.value_count, seconds)
        history.append((plan, min(seconds, plan.max_seconds), was_aborted))
    return history


def test_a_fast_stream_always_gets_full_chunks_on_the_event_loop():
    for plan, _, was_aborted in run_slices(lambda count: 1e-9 * count, 3e-9):
        assert (plan.value_count, plan.is_inline, was_aborted) == (MAX_COUNT, True, False)


@pytest.mark.parametrize("estimate", [1e-9, 1e-7, 1e-3])
@pytest.mark.parametrize("value_seconds", [2e-7, 1e-5, 2e-3])
def test_slices_converge_on_the_target_time_for_any_estimate(estimate, value_seconds):
    history = run_slices(lambda count: 2e-5 + value_seconds * count, estimate)
    assert sum(seconds for plan, seconds, _ in history if plan.is_inline) < TARGET_SLICE_SECONDS
    for _, seconds, was_aborted in history[30:]:
        assert not was_aborted
        assert TARGET_SLICE_SECONDS / 2 < seconds < 4 * TARGET_SLICE_SECONDS


@pytest.mark.parametrize("estimate", [1e-9, 1e-3])
def test_a_high_start_cost_is_amortised(estimate):
    plan, seconds, was_aborted = run_slices(lambda count: 0.06 + 1e-4 * count, estimate)[-1]
    assert not was_aborted
    assert 1e-4 * plan.value_count > seconds / 2


@pytest.mark.parametrize("slow_seconds", [0.002, 1.0], ids=["completed", "aborted"])
def test_a_stream_that_slows_down_leaves_the_event_loop(slow_seconds):
    costs = iter([1e-4] * 3 + [slow_seconds] * 2)
    history = run_slices(lambda _: next(costs), 3e-9, slice_count=5)
    assert [plan.is_inline for plan, _, _ in history] == [True, True, True, True, False]


def test_a_stream_returns_to_the_event_loop_after_one_slow_slice():
    costs = iter([1.0, *[1e-4] * 59])
    history = run_slices(lambda _: next(costs), 3e-9)
    assert [plan.is_inline for plan, _, _ in history[:3]] == [True, False, True]

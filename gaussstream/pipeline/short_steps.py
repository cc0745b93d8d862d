"""Detection of steps that a Brownian path's grid distorts. Their increments have the wrong variance, or are 0."""

_RESOLVED_SPACINGS = 10  # Rounding changes a step by at most one spacing, so it cannot distort a longer one.
_MAX_DISTORTION = 1 / _RESOLVED_SPACINGS
_NEGLIGIBLE_FRACTION = 0.01
_MAX_REFINEMENT_RATIO = 0.75
_MAX_SCORE = 8


class DistortionMonitor:
    """A score that distorted steps raise and accurate ones lower, so that occasional short steps never accumulate."""

    __slots__ = ("_last_end", "_last_start", "_min_resolved_step", "_score", "_spacing")

    def __init__(self, spacing: float) -> None:
        self._spacing = spacing
        self._min_resolved_step = _RESOLVED_SPACINGS * spacing
        self._score = 0
        self._last_start = self._last_end = 0.0  # The endpoints of the last distorted step.

    def record_step(self, start: float, end: float) -> bool:
        """Whether the step is allowed. A rejected step leaves the state unchanged."""
        step = end - start
        if step < self._min_resolved_step:
            if not step:
                return True
            rounded_step = (round(end / self._spacing) - round(start / self._spacing)) * self._spacing
            distortion = abs(rounded_step - step) / step
            if distortion > _MAX_DISTORTION:
                return self._record_distorted_step(start, end)
            if distortion > _NEGLIGIBLE_FRACTION:
                return True
        if self._score:
            self._score -= 1
        return True

    def _record_distorted_step(self, start: float, end: float) -> bool:
        step = end - start
        is_repeat = start == self._last_start and end == self._last_end
        is_refinement = step < _MAX_REFINEMENT_RATIO * (self._last_end - self._last_start)  # As in a bisection.
        if not (is_repeat or is_refinement):
            # Round-off may leave a negligible step after every accurate step.
            score = self._score + (1 if step < _NEGLIGIBLE_FRACTION * self._spacing else 2)
            if score > _MAX_SCORE:
                return False
            self._score = score
        self._last_start = start
        self._last_end = end
        return True

    def describe_distortion(self, step: float) -> str:
        return (
            f"steps of {step:.3g} are shorter than the grid can resolve: times are rounded to multiples of "
            f"{self._spacing:.3g}, which changes the steps by over {_MAX_DISTORTION:.0%}. "
            f"Pass tol={step / 100:.1g} or less"
        )

"""What all rejection samplers share. A proposal is a value that is not negative, or else a rejection."""

REJECTED = -1.0
ATTEMPT_STRIDE = 2**53  # Attempt a at value i has the Philox counter i + a·2^53, so no value depends on another.

"""Runs at the start of each Python subprocess of the tests: conftest.py appends this directory to PYTHONPATH."""

import gc

gc.set_threshold(50_000)  # At the default of 700, collections take a sixth of the time of importing Numba.

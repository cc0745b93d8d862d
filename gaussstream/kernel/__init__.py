"""Compiled arithmetic. It imports nothing else of the project; docs/internals/algorithm.md defines its results."""

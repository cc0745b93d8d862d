"""Benchmarks against the fastest peer libraries. docs/guide/performance.md has the method and the results."""

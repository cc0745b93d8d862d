"""Each backend wraps the formulas in the loops and memory accesses of one target."""

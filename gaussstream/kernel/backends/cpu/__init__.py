"""SIMD loops over the formulas, for the CPU that runs the process."""

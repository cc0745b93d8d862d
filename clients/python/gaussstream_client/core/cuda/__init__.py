"""Access to the memory of CUDA arrays, with no compiler: the driver, DLPack, and copies from the host."""

"""Each stage fills values from an offset, using the stage before it."""

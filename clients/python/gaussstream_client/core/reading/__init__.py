"""Reading rows from a source of values: the same code serves the local generator and both clients."""

"""The protocol's messages, and a client's flow control. This package does no I/O."""

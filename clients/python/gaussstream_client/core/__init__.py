"""The field table and the reader, which the local generator shares with the clients. No I/O."""

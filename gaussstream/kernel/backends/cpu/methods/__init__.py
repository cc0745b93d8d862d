"""The sampling methods: loops that turn a key and a range of offsets into standard values."""

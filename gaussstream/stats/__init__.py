"""Statistical tests of a stream or a file, and plots of samples."""

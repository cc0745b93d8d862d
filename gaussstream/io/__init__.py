"""Parsers for input files, and encoders for the output formats."""

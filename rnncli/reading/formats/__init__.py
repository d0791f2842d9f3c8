"""The formats of input files."""

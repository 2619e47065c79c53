"""Writes a version of a dataset as a file."""

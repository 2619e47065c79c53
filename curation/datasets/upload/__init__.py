"""Merges uploaded rows into a dataset."""

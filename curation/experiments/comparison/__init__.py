"""Judging candidates against a baseline."""

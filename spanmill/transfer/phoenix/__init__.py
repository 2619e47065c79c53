"""Copies everything from a running Phoenix, through its public API."""

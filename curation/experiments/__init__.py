"""Stored experiment runs, and verdicts on them."""

"""Calling models: replaying a span, or running a prompt over a dataset."""

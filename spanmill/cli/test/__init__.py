"""The commands that run and compare experiments."""

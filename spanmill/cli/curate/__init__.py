"""The commands that build datasets."""

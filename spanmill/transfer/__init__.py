"""Brings in data from other tools: their downloaded files, and a running Phoenix."""

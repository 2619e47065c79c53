"""Turns filter text into a typed tree."""

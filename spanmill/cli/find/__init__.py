"""The commands that find failures."""

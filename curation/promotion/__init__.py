"""Turning spans into examples, once or by a standing rule."""

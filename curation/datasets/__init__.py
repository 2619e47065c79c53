"""Versioned datasets of examples."""

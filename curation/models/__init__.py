"""Calling chat models: the providers, their APIs, and a span for each call."""

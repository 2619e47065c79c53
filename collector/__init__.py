"""Spans in and spans out: receiving, conventions, storage and the filter language."""

"""Datasets as files: reading what people upload, and writing exports."""

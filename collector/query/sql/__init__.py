"""Turns a typed query into SQL for each database."""

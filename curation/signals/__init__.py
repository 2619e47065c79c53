"""Keeping signals up to date, and what people change about them."""

"""The default span store: one DuckDB file."""

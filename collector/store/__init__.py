"""Where spans and their annotations are kept."""

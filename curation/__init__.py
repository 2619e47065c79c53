"""From spans to datasets, experiments and prompts."""

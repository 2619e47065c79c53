"""REST routes for curation."""

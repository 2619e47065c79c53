"""REST routes for spans, annotations, traces, sessions and projects."""

"""Changes to what the span store holds: annotating, deleting, and managing projects."""

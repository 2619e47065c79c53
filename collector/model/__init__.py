"""What a span is: its columns, its values, and the readers that every other part shares."""

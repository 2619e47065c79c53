"""Following the span store: telling consumers which traces have changed, with no gap."""

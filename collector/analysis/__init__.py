"""Questions asked of stored spans: traces, sessions, failure groups and frames."""

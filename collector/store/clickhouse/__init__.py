"""The span store for more than one machine: a ClickHouse server or cluster, or chDB."""

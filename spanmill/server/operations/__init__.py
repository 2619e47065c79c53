"""Running the server: status, logs, retention, erasure, compaction and backup."""

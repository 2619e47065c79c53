"""The server process: its settings, data folder, wiring, access control and operations."""

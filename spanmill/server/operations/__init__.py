"""Running the server: status, metrics and logs."""

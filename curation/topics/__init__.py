"""Topics: groups and searches spans by what their questions mean, with a local model."""

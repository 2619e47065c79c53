"""Who gets in: hosts, origins, keys and their scopes."""

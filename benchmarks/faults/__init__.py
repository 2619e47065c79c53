"""Fault injection: kills, a full disk, overload and a soak, each on a server of its own."""

"""Lengths of time in nanoseconds, the unit of every stored time."""

MINUTE_NS = 60 * 10**9
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS

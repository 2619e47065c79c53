"""The collector's latency histograms, for Prometheus."""

from prometheus_client import Histogram

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

COMMIT_SECONDS = Histogram("spanmill_commit_seconds", "Time to store one batch.", buckets=_BUCKETS)
QUERY_SECONDS = Histogram("spanmill_query_seconds", "Time of one span query.", buckets=_BUCKETS)

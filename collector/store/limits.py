"""What one query may take, on any store."""

from dataclasses import dataclass

from collector.errors import TooLargeError


@dataclass(frozen=True)
class QueryLimits:
    seconds: float = 60
    memory_mib: int = 896
    """On DuckDB, for all queries and the block cache together, and a seventh more holds the newest
    spans. On ClickHouse, for each query."""

    def too_slow(self) -> TooLargeError:
        return TooLargeError(
            f"The query ran past the limit of {self.seconds:g} s. "
            "Narrow its time range, or raise limits.query_seconds."
        )

    def too_big(self, is_shared: bool) -> TooLargeError:
        shared = ", which it shares with others under way" if is_shared else ""
        return TooLargeError(
            f"The query ran past the limit of {self.memory_mib} MiB{shared}. "
            "Narrow it, or raise limits.query_memory_mib."
        )

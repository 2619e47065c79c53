"""Timing a call whose answer is known, and printing the figures."""

import statistics
import time
from collections.abc import Callable, Sequence


def check(name: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{name}: got {found!r}, expected {expected!r}")


def times_ms(name: str, call: Callable[[], object], expected: object, runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        found = call()
        times.append((time.perf_counter() - start) * 1000)
        check(name, found, expected)
    return times


def median_ms(name: str, call: Callable[[], object], expected: object, runs: int = 5) -> float:
    return statistics.median(times_ms(name, call, expected, runs))


def figure(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def print_row(*cells: object) -> None:
    """As Markdown, ready for docs/performance.md."""
    print(f"| {' | '.join(map(figure, cells))} |", flush=True)


def print_timed(cases: Sequence[tuple[str, Callable[[], object], object]], runs: int = 5) -> None:
    """The first run apart, since it fills caches and imports what the feature needs."""
    for name, call, expected in cases:
        first, *later = times_ms(name, call, expected, runs)
        print_row(name, first, statistics.median(later) if later else None)

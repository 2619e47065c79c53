"""Remembers recent spans' ids, so that most writes can skip the costly search for resends."""

import pyarrow as pa

_GENERATION_SPANS = 50_000


class RecentSpans:
    """Holds the id of every stored span that starts after some time."""

    def __init__(self, latest_start: int) -> None:
        self._after = self._older_until = self._until = latest_start
        self._ids: set[str] = set()
        self._older_ids: set[str] = set()

    def are_surely_new(self, spans: pa.Table) -> bool:
        """Also notes them as stored, since a write that fails may turn out to have succeeded."""
        ids, starts = spans["span_id"].to_pylist(), spans["start_time"].to_numpy()
        known = len(self._ids)
        self._ids.update(ids)
        all_new = len(self._ids) == known + len(ids) and self._older_ids.isdisjoint(ids)
        all_covered = bool(starts.min() > self._after)
        self._until = max(self._until, int(starts.max()))
        if len(self._ids) >= _GENERATION_SPANS:
            self._after, self._older_until = self._older_until, self._until
            self._older_ids, self._ids = self._ids, set()
        return all_new and all_covered

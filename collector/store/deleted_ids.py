"""Remembers for a while which spans and traces were deleted on request.

Feedback or a log record that comes for one of them afterwards would bring back text about it.
"""

import time
from collections.abc import Collection

import pyarrow as pa

from collector.model.durations import DAY_NS
from collector.store.keyed_tables import DELETED_IDS, KeyedTables, stable_id

_REMEMBERED_NS = 30 * DAY_NS


class DeletedIds:
    def __init__(self, tables: KeyedTables, several_writers: bool) -> None:
        self._tables = tables
        self._may_have_any = several_writers or bool(tables.read(DELETED_IDS, ["id"]))

    def add(self, ids: Collection[str]) -> None:
        self._may_have_any = True
        hashes = pa.array(set(map(stable_id, ids)), pa.int64())
        self._tables.upsert(DELETED_IDS, pa.table({"id": hashes}))

    def among(self, ids: Collection[str], after: int = 0) -> set[str]:
        """Those of the ids that were deleted, above a watermark if one is given."""
        if not (ids and self._may_have_any):
            return set()
        by_hash = {stable_id(id_): id_ for id_ in ids}
        found = self._tables.read(DELETED_IDS, ["id"], after, id=by_hash)
        return {by_hash[hashed] for hashed in found["id"].to_pylist()}

    def expire(self) -> None:
        rows = self._tables.read(DELETED_IDS)
        old = rows["updated_at"].to_numpy() < time.time_ns() - _REMEMBERED_NS
        self._tables.remove(DELETED_IDS, rows["id"].filter(old).to_pylist())

"""An index of examples by `near_key`. It is filled when near-duplicates are first looked for."""

import sqlite3
from collections.abc import Iterable

from curation.database import insert_rows
from curation.datasets.identity import near_key
from curation.datasets.revisions import each, heads, listed

_CHUNK = 500


class NearKeys:
    def __init__(self, db: sqlite3.Connection, dataset_id: int) -> None:
        self._db, self._dataset_id = db, dataset_id
        self._unsaved: dict[int, str] = {}
        self._examples: dict[str, list[int]] = {}

    def look_up(self, keys: Iterable[str]) -> dict[str, list[int]]:
        """By key, the examples that have it, removed ones too. `add` keeps the result current."""
        rows = self._db.execute(
            f"""SELECT key, example_id FROM near_keys
                WHERE dataset_id = :dataset AND key IN {each("keys")} ORDER BY example_id""",
            {"dataset": self._dataset_id, "keys": listed(keys)},
        )
        for key, example_id in rows:
            self._examples.setdefault(key, []).append(example_id)
        missing = self._not_indexed()
        for start in range(0, len(missing), _CHUNK):
            found = heads(self._db, self._dataset_id, missing[start : start + _CHUNK])
            for example_id, head in sorted(found.items()):
                self.add(example_id, near_key(head.content))
        return self._examples

    def add(self, example_id: int, key: str) -> None:
        self._unsaved[example_id] = key
        self._examples.setdefault(key, []).append(example_id)

    def save(self) -> None:
        query = f"DELETE FROM near_keys WHERE example_id IN {each('ids')}"
        self._db.execute(query, {"ids": listed(self._unsaved)})
        insert_rows(self._db, "near_keys", f"?, {self._dataset_id}, ?", self._unsaved.items())

    def _not_indexed(self) -> list[int]:
        rows = self._db.execute(
            """SELECT id FROM dataset_examples WHERE dataset_id = ?
               AND NOT EXISTS (SELECT 1 FROM near_keys WHERE example_id = id)""",
            [self._dataset_id],
        )
        return [row[0] for row in rows]

"""Refuses a write whose author has not seen the latest state of its examples."""

import sqlite3
from collections.abc import Iterable

from collector.errors import ConflictError
from curation.datasets.model import Version
from curation.datasets.revisions import OPEN, REVISIONS, each, heads, listed
from curation.datasets.versions import find_version


def check_unchanged(db: sqlite3.Connection, base: Version | None, ids: Iterable[int]) -> None:
    """Raise `ConflictError` if any of these examples differs from what it was in `base`.

    Changes to other examples do not count, or two people could never work on one dataset.
    """
    if base is None:
        return
    ids = list(ids)
    rows = db.execute(
        f"""SELECT example_id, max(iif(until = {OPEN}, since, until)) AS changed_in FROM {REVISIONS}
            WHERE dataset_id = :dataset AND example_id IN {each("ids")}
            GROUP BY example_id HAVING changed_in > :number""",
        {"dataset": base.dataset_id, "ids": listed(ids), "number": base.number},
    )
    changed_in = dict(rows.fetchall())
    then = heads(db, base.dataset_id, changed_in, base.number)
    stale = [i for i, now in heads(db, base.dataset_id, changed_in).items() if now != then.get(i)]
    if stale:
        last = find_version(db, base.dataset_id, f"v{max(changed_in[i] for i in stale)}")
        what = "the example" if len(ids) == 1 else f"{len(stale):,} of the examples"
        raise ConflictError(
            f"Nothing was saved: {what} changed after v{base.number}, which you saw. "
            f"The last change is v{last.number}, {last.description!r}"
            + (f", by {last.author}." if last.author else ".")
        )

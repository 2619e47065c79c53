"""Frees the row groups that deletion has left mostly empty.

DuckDB drops a row group once all its rows are deleted. It could also merge thin ones, but goes by
their number of rows alone: with large spans, each checkpoint would rewrite gigabytes. So that is
turned off, and the few spans that hold on to a row group are moved to the table's end.
"""

import pyarrow as pa

from collector.store.duckdb.database import ROW_GROUP_SPANS, Database, registered
from collector.store.finder import arrivals_in_chunks

_MOST_CHUNKS = 8
"""So that no deletion takes long. The next one carries on."""

# Deleted rows leave gaps among the row ids. A gap that a stretch begins with does not count, since
# retention is about to take the rest.
_IN_THIN_STRETCHES = f"""
    SELECT arrival, size FROM spans WHERE rowid // {ROW_GROUP_SPANS} IN (
        SELECT rowid // {ROW_GROUP_SPANS} AS stretch FROM spans GROUP BY stretch
        HAVING min(rowid) + 2 * count(*)
            < least((stretch + 1) * {ROW_GROUP_SPANS}, (SELECT max(rowid) + 1 FROM spans))
    ) ORDER BY rowid LIMIT 100000
"""
_MOVING = "FROM spans WHERE arrival BETWEEN ? AND ? AND arrival IN (FROM moving)"


def move_stragglers(database: Database) -> None:
    """They keep their `arrival`. No span may be deleted meanwhile."""
    for arrivals in arrivals_in_chunks(database.read(_IN_THIN_STRETCHES))[:_MOST_CHUNKS]:
        bounds = [int(arrivals.min()), int(arrivals.max())]
        moving = {"moving": pa.table({"arrival": arrivals})}
        spans = database.read(_MOVING, bounds, moving)
        with database.write() as writer, registered(writer, moving), database.transaction():
            writer.execute(f"DELETE {_MOVING}", bounds)
            writer.from_arrow(spans).insert_into("spans")

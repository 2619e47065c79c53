"""Frees the row groups that hold few rows.

DuckDB drops a row group once all its rows are deleted. It could also merge thin ones, but goes by
their number of rows alone: with large spans, each checkpoint would rewrite gigabytes. So that is
turned off, and the few rows that hold on to a row group are moved to their table's end.
"""

import pyarrow as pa

from collector.store.duckdb.arrow import registered
from collector.store.duckdb.database import ROW_GROUP_SPANS, SpanDatabase
from collector.store.finder import arrivals_in_chunks
from collector.store.keyed_tables import KEYED_TABLES, WAITING_LOGS
from collector.store.side_tables import SIDE_TABLES

_MOST_CHUNKS = 8
"""So that no deletion takes long. The next one carries on."""

# The rows of each block of row ids that deletions have left less than half full. Rows missing at
# the start of a block are not counted: retention deletes in order, and will soon take the rest.
_IN_THIN_BLOCKS = f"""
    SELECT arrival, size FROM spans WHERE rowid // {ROW_GROUP_SPANS} IN (
        SELECT rowid // {ROW_GROUP_SPANS} AS block FROM spans GROUP BY block
        HAVING min(rowid) + 2 * count(*)
            < least((block + 1) * {ROW_GROUP_SPANS}, (SELECT max(rowid) + 1 FROM spans))
    ) ORDER BY rowid LIMIT 100000
"""
_MOVING = "FROM spans WHERE arrival BETWEEN ? AND ? AND arrival IN (FROM moving)"

_STEP_BYTES, _FEW_ROWS = 32 * 2**20, 1000

_MOST_SMALL_GROUPS = 16
_SMALL_GROUPS_AND_ROWS_SINCE = f"""
    WITH groups AS (
        SELECT row_group_id AS id, sum(count) AS n, n < {ROW_GROUP_SPANS // 8} AS is_small
        FROM pragma_storage_info(?) WHERE column_path = '[0]' GROUP BY id
    )
    SELECT count_if(is_small), sum(n) FROM groups
    WHERE id >= (SELECT min(id) FROM groups WHERE is_small)
"""


def move_stragglers(database: SpanDatabase) -> None:
    """Move the rows of thin row groups to the end of the table. They keep their `arrival`."""
    for arrivals in arrivals_in_chunks(database.read(_IN_THIN_BLOCKS))[:_MOST_CHUNKS]:
        bounds = [int(arrivals.min()), int(arrivals.max())]
        moving = {"moving": pa.table({"arrival": arrivals})}
        with database.write() as writer, registered(writer, moving), database.transaction():
            spans = writer.sql(_MOVING, params=bounds).to_arrow_table()
            writer.execute(f"DELETE {_MOVING}", bounds)
            writer.from_arrow(spans).insert_into("spans")


def gather_small_groups(database: SpanDatabase) -> None:
    """Merge the row groups that checkpoints start, which take 256 KB even for one annotation."""
    for table in ("catalog_names", *KEYED_TABLES, *SIDE_TABLES):
        with database.write() as writer:
            [(groups, rows)] = writer.execute(_SMALL_GROUPS_AND_ROWS_SINCE, [table]).fetchall()
            if (groups or 0) > _MOST_SMALL_GROUPS:
                last = f"SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT {rows}"
                with database.transaction():
                    moved = writer.sql(f"FROM {table} WHERE rowid IN ({last})").to_arrow_table()
                    writer.execute(f"DELETE FROM {table} WHERE rowid IN ({last})")
                    writer.from_arrow(moved).insert_into(table)
                writer.execute("CHECKPOINT")


def waiting_logs_in_steps(database: SpanDatabase) -> list[str]:
    """FROM clauses that together cover the waiting log records, each of little memory."""
    size = database.read(f"SELECT coalesce(sum(size), 0)::BIGINT FROM {WAITING_LOGS}")[0][0].as_py()
    steps = 1 + size // _STEP_BYTES
    return [f"FROM {WAITING_LOGS} WHERE id % {steps} = {step}" for step in range(steps)]


def move_waiting_logs(database: SpanDatabase) -> None:
    """Rewrite the table once it is mostly deleted rows, whose room a few lost spans would hold."""
    sql = f"SELECT max(rowid) - min(rowid) > 4 * count(*) + {_FEW_ROWS} FROM {WAITING_LOGS}"
    if database.read(sql)[0][0].as_py():
        for step in waiting_logs_in_steps(database):
            with database.transaction() as writer:
                moved = writer.sql(step).to_arrow_table()
                writer.execute(f"DELETE {step}")
                writer.from_arrow(moved).insert_into(WAITING_LOGS)

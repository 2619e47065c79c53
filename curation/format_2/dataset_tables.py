"""Versions gain their author and examples their reviewer, and long texts move into blocks."""

import sqlite3

from curation.datasets.blocks import LONG_TEXT, BlockWriter

_SCRIPT = """
ALTER TABLE dataset_versions ADD COLUMN author TEXT;
ALTER TABLE example_revisions ADD COLUMN reviewed_by TEXT;

CREATE TABLE example_blocks (
    id INTEGER PRIMARY KEY,
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    size INTEGER NOT NULL,
    zstd BLOB NOT NULL
);
CREATE INDEX blocks_by_dataset ON example_blocks (dataset_id);
"""
_LONG_REVISIONS = f"""
SELECT rowid FROM example_revisions
WHERE dataset_id = ? AND max(length(input), length(output), length(metadata)) >= {LONG_TEXT}
ORDER BY example_id, since
"""


def upgrade_datasets(db: sqlite3.Connection) -> None:
    """It comes last, since the other steps read examples as plain text."""
    db.executescript(_SCRIPT)
    for (dataset_id,) in db.execute("SELECT id FROM datasets").fetchall():
        blocks = BlockWriter(db, dataset_id)
        for (rowid,) in db.execute(_LONG_REVISIONS, [dataset_id]).fetchall():
            query = "SELECT input, output, metadata FROM example_revisions WHERE rowid = ?"
            db.execute(
                "UPDATE example_revisions SET input = ?, output = ?, metadata = ? WHERE rowid = ?",
                (*map(blocks.store, db.execute(query, [rowid]).fetchone()), rowid),
            )
        blocks.flush()
    db.commit()
    db.execute("VACUUM")

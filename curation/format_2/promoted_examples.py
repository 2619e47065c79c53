"""Links learn their span's start time and role, and examples whether anybody has labelled them."""

import hashlib
import sqlite3

import msgspec

_SCRIPT = """
ALTER TABLE example_links ADD COLUMN start_time INTEGER;
ALTER TABLE example_links ADD COLUMN role TEXT NOT NULL DEFAULT 'span';
ALTER TABLE example_links ADD COLUMN marks TEXT;

CREATE TABLE unreviewed_outputs (
    example_id INTEGER PRIMARY KEY REFERENCES dataset_examples ON DELETE CASCADE
        DEFERRABLE INITIALLY DEFERRED,
    output_hash TEXT NOT NULL
);

-- Only a deletion, a restore and a replacing upload marked an example as deleted.
UPDATE example_revisions SET removal = 'replaced' WHERE removal = 'deleted' AND EXISTS (
    SELECT 1 FROM dataset_versions AS v
    WHERE v.dataset_id = example_revisions.dataset_id AND v.number = until
      AND description != 'Deleted'
      AND description NOT GLOB 'Restored v[0-9]*' AND description NOT GLOB 'Undid v[0-9]*');
"""
# The first revision of each example that a promotion made with an expected output.
_PROMOTED = """
SELECT r.example_id, r.output, r.metadata FROM example_revisions AS r
JOIN dataset_versions AS v ON v.dataset_id = r.dataset_id AND v.number = r.since
WHERE r.review IS NULL AND v.description NOT GLOB 'Uploaded*' AND EXISTS (
    SELECT 1 FROM example_links AS k
    WHERE k.example_id = r.example_id AND k.since = r.since AND r.key = 'span-' || k.span_id)
"""


def upgrade_promoted_examples(db: sqlite3.Connection) -> None:
    db.executescript(_SCRIPT)
    db.executemany(
        "INSERT OR IGNORE INTO unreviewed_outputs VALUES (?, ?)",
        [
            (example_id, hashlib.sha256(output.encode()).hexdigest()[:16])
            for example_id, output, metadata in db.execute(_PROMOTED)
            if not _is_from_annotation(output, metadata)
        ],
    )


def _is_from_annotation(output: str, metadata: str) -> bool:
    """Such an output is someone's answer."""
    known, values = msgspec.json.decode(metadata), msgspec.json.decode(output).values()
    said = [known.get(key) for key in ("annotations", "trace_annotations")]
    text = msgspec.json.encode(said)
    return any(said) and all(b":" + msgspec.json.encode(value) in text for value in values)

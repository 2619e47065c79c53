-- Times are nanoseconds since 1970. AUTOINCREMENT keeps a deleted row's id from being used again.
-- Deferred references spare an insert of many rows a journal of its own.

CREATE TABLE IF NOT EXISTS datasets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    description TEXT,
    metadata TEXT NOT NULL DEFAULT '{}',
    created_at INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS dataset_versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    number INTEGER NOT NULL,
    description TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    example_count INTEGER NOT NULL,
    added INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    linked INTEGER NOT NULL,
    author TEXT,
    UNIQUE (dataset_id, number)
);

CREATE TABLE IF NOT EXISTS dataset_tags (
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (dataset_id, name)
) WITHOUT ROWID;

-- Only an identity. What an example holds is in its revisions.
CREATE TABLE IF NOT EXISTS dataset_examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
);
CREATE INDEX IF NOT EXISTS examples_by_dataset ON dataset_examples (dataset_id);

-- A revision belongs to the versions whose number is at least `since` and below `until`. The only
-- update that one ever gets closes that range at a new version, so no old version can change.
CREATE TABLE IF NOT EXISTS example_revisions (
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    example_id INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    removal TEXT,  -- why the example left at `until`, unless another revision took over
    created_at INTEGER NOT NULL,
    key TEXT,
    input_hash TEXT NOT NULL,
    review TEXT,
    splits TEXT NOT NULL,
    input TEXT NOT NULL,  -- This and the next two hold JSON, or its place in a block.
    output TEXT NOT NULL,
    metadata TEXT NOT NULL,
    reviewed_by TEXT
);
-- Wide enough to choose and count a version's examples without reading their content.
CREATE INDEX IF NOT EXISTS revisions_in_order
    ON example_revisions (dataset_id, example_id, since, until, removal, review, splits);
CREATE INDEX IF NOT EXISTS revisions_by_input ON example_revisions (dataset_id, input_hash);
CREATE INDEX IF NOT EXISTS revisions_by_key
    ON example_revisions (dataset_id, key) WHERE key IS NOT NULL;

-- See blocks.py.
CREATE TABLE IF NOT EXISTS example_blocks (
    id INTEGER PRIMARY KEY,
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    size INTEGER NOT NULL,  -- before compression
    zstd BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS blocks_by_dataset ON example_blocks (dataset_id);

-- A link shows from version `since` on. Only the span's id is known if it was not stored then.
CREATE TABLE IF NOT EXISTS example_links (
    example_id INTEGER NOT NULL REFERENCES dataset_examples ON DELETE CASCADE
        DEFERRABLE INITIALLY DEFERRED,
    dataset_id INTEGER NOT NULL,
    since INTEGER NOT NULL,
    span_id TEXT NOT NULL,
    trace_id TEXT,
    project TEXT,
    start_time INTEGER,
    role TEXT NOT NULL DEFAULT 'span',
    marks TEXT
);
CREATE INDEX IF NOT EXISTS links_by_trace ON example_links (trace_id);
CREATE INDEX IF NOT EXISTS links_by_example ON example_links (example_id, since);
CREATE INDEX IF NOT EXISTS links_by_span ON example_links (span_id, dataset_id);

-- The expected outputs that a promotion took from spans. Any other output is somebody's label.
CREATE TABLE IF NOT EXISTS unreviewed_outputs (
    example_id INTEGER PRIMARY KEY REFERENCES dataset_examples ON DELETE CASCADE
        DEFERRABLE INITIALLY DEFERRED,
    output_hash TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS near_keys (
    example_id INTEGER PRIMARY KEY REFERENCES dataset_examples ON DELETE CASCADE
        DEFERRABLE INITIALLY DEFERRED,
    dataset_id INTEGER NOT NULL,
    key TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS examples_by_near_key ON near_keys (dataset_id, key);

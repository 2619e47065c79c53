-- These hold ids and counts. Verdicts are kept with their spans, and so are deleted with them.

CREATE TABLE IF NOT EXISTS judges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    definition TEXT NOT NULL,
    from_config INTEGER NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    live_after INTEGER NOT NULL DEFAULT 0,
    backfills INTEGER NOT NULL DEFAULT 0,
    last_check TEXT
);

CREATE TABLE IF NOT EXISTS judge_days (
    judge_id INTEGER NOT NULL REFERENCES judges ON DELETE CASCADE,
    day INTEGER NOT NULL,  -- since 1970, in UTC
    calls INTEGER NOT NULL,
    cost REAL,
    passed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    PRIMARY KEY (judge_id, day)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS judge_queue (
    id INTEGER PRIMARY KEY,
    judge_id INTEGER NOT NULL REFERENCES judges ON DELETE CASCADE,
    trace_id TEXT NOT NULL,
    span_id TEXT NOT NULL,
    start_time INTEGER NOT NULL,
    arrival INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    refusals INTEGER NOT NULL DEFAULT 0,  -- the attempts that failed because of this very span
    due_at REAL DEFAULT 0,  -- in seconds since 1970, or null once the judge has given up
    UNIQUE (judge_id, trace_id, span_id, start_time)
);
CREATE INDEX IF NOT EXISTS judge_queue_in_order ON judge_queue (judge_id, arrival, due_at);

CREATE TABLE IF NOT EXISTS judge_secret (secret TEXT NOT NULL);
INSERT INTO judge_secret SELECT lower(hex(randomblob(16))) WHERE NOT EXISTS (SELECT 1 FROM judge_secret)

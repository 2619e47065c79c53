-- Times are nanoseconds since 1970. Large values come last, so that reading scores skips them.

CREATE TABLE IF NOT EXISTS experiments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    version_id INTEGER NOT NULL REFERENCES dataset_versions ON DELETE CASCADE,
    name TEXT NOT NULL,
    splits TEXT NOT NULL,
    repetitions INTEGER NOT NULL,
    project_name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    description TEXT,
    metadata TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS experiments_by_dataset ON experiments (dataset_id);
CREATE INDEX IF NOT EXISTS experiments_by_name ON experiments (dataset_id, name);
CREATE INDEX IF NOT EXISTS experiments_by_version ON experiments (version_id);

CREATE TABLE IF NOT EXISTS experiment_tags (
    dataset_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    experiment_id INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    PRIMARY KEY (dataset_id, name)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tags_by_experiment ON experiment_tags (experiment_id);

CREATE TABLE IF NOT EXISTS experiment_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    experiment_id INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    example_id INTEGER NOT NULL REFERENCES dataset_examples ON DELETE CASCADE,
    repetition INTEGER NOT NULL,
    start_time INTEGER NOT NULL,
    end_time INTEGER NOT NULL,
    trace_id TEXT,
    error TEXT,
    output TEXT NOT NULL,
    note TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS runs_by_example
    ON experiment_runs (example_id, experiment_id, repetition);
CREATE INDEX IF NOT EXISTS runs_in_order ON experiment_runs (experiment_id);
CREATE INDEX IF NOT EXISTS crashed_runs ON experiment_runs (experiment_id) WHERE error IS NOT NULL;
CREATE INDEX IF NOT EXISTS noted_runs ON experiment_runs (experiment_id, note) WHERE note IS NOT NULL;

CREATE TABLE IF NOT EXISTS experiment_evaluations (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES experiment_runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    start_time INTEGER NOT NULL,
    end_time INTEGER NOT NULL,
    annotator_kind TEXT NOT NULL,
    trace_id TEXT,
    score REAL,  -- infinite for a score that is not a number, since SQLite turns NaN into null
    label TEXT,
    error TEXT,
    explanation TEXT,
    metadata TEXT NOT NULL,
    UNIQUE (run_id, name)
);

CREATE TABLE IF NOT EXISTS evaluator_meanings (
    dataset_id INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    name TEXT NOT NULL,
    lower_is_better INTEGER NOT NULL,
    pass_labels TEXT NOT NULL,
    PRIMARY KEY (dataset_id, name)
) WITHOUT ROWID;

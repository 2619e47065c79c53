CREATE TABLE IF NOT EXISTS review_settings (
    dataset_id INTEGER PRIMARY KEY REFERENCES datasets ON DELETE CASCADE,
    second_opinion_share REAL NOT NULL
);

-- What reviewers have said that no version holds: opinions and notes.
CREATE TABLE IF NOT EXISTS review_entries (
    id INTEGER PRIMARY KEY,
    dataset_id INTEGER NOT NULL,
    example_id INTEGER NOT NULL REFERENCES dataset_examples ON DELETE CASCADE,
    reviewer TEXT,
    created_at INTEGER NOT NULL,
    decision TEXT,  -- null for a note alone
    output TEXT,
    note TEXT,
    is_opinion INTEGER NOT NULL,  -- one of two decisions made blind, and not the last word
    made_version INTEGER,  -- the number of the version that this decision made
    settled_in INTEGER  -- of an opinion: the number of the version that decided the example
);
CREATE INDEX IF NOT EXISTS entries_by_example ON review_entries (example_id);
CREATE INDEX IF NOT EXISTS opinions_by_dataset
    ON review_entries (dataset_id, settled_in) WHERE is_opinion;

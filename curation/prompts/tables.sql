-- AUTOINCREMENT, so that the id of a deleted version never comes to mean another one.

CREATE TABLE IF NOT EXISTS prompts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    description TEXT,
    metadata TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS prompt_versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    prompt_id INTEGER NOT NULL REFERENCES prompts ON DELETE CASCADE,
    number INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    vendor TEXT NOT NULL,
    model TEXT NOT NULL,
    description TEXT,
    chat TEXT NOT NULL,
    as_sent TEXT,
    UNIQUE (prompt_id, number)
);
CREATE TABLE IF NOT EXISTS prompt_tags (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    prompt_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    description TEXT,
    UNIQUE (prompt_id, name),
    FOREIGN KEY (prompt_id, number) REFERENCES prompt_versions (prompt_id, number) ON DELETE CASCADE
);

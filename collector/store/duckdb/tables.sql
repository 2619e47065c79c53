-- No table has a key or an index: their upkeep on random ids grows with the table.

-- The columns of STORED_SPANS, in order. Inputs and outputs are long, and zstd stores them in
-- less time and space than DuckDB's own choice.
CREATE TABLE IF NOT EXISTS spans (
    project VARCHAR,
    trace_id UUID,
    span_id UBIGINT,
    parent_id UBIGINT,
    name VARCHAR,
    span_kind VARCHAR,
    start_time BIGINT,
    end_time BIGINT,
    status_code VARCHAR,
    status_message VARCHAR,
    exception_type VARCHAR,
    exception_message VARCHAR,
    error_pattern VARCHAR,
    input_value VARCHAR USING COMPRESSION zstd,
    output_value VARCHAR USING COMPRESSION zstd,
    metadata VARCHAR,
    session_id VARCHAR,
    model_name VARCHAR,
    prompt_tokens BIGINT,
    completion_tokens BIGINT,
    total_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    attribute_keys VARCHAR[],
    attribute_values VARCHAR[],
    attribute_types VARCHAR,
    dropped_attributes UINTEGER,
    events STRUCT(
        name VARCHAR,
        time UBIGINT,
        attribute_keys VARCHAR[],
        attribute_values VARCHAR[],
        attribute_types VARCHAR,
        dropped_attributes UINTEGER
    )[],
    dropped_events UINTEGER,
    links VARCHAR,
    dropped_links UINTEGER,
    resource VARCHAR,
    scope VARCHAR,
    otel_kind INTEGER,
    trace_state VARCHAR,
    flags UINTEGER,
    size BIGINT,
    arrival BIGINT
);

-- One of span_id, trace_id and session_id is set: target_id, in the type that spans join on.
CREATE TABLE IF NOT EXISTS annotations (
    id BIGINT,
    target VARCHAR,
    target_id VARCHAR,
    span_id UBIGINT,
    trace_id UUID,
    session_id VARCHAR,
    position INTEGER,
    name VARCHAR,
    identifier VARCHAR,
    annotator_kind VARCHAR,
    label VARCHAR,
    score DOUBLE,
    explanation VARCHAR,
    metadata VARCHAR,
    source VARCHAR,
    created_at BIGINT,
    updated_at BIGINT
);

CREATE TABLE IF NOT EXISTS projects (name VARCHAR, description VARCHAR);

-- `kind` names a field of Catalog.
CREATE TABLE IF NOT EXISTS catalog_names (project VARCHAR, kind VARCHAR, name VARCHAR);

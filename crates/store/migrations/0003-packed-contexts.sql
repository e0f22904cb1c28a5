-- Format 3. A context is one value and not ten columns, since reading each column costs a call.
-- The rows of format_2_contexts are then packed into this table, and that one is dropped.

DROP INDEX contexts_by_batch;
ALTER TABLE contexts RENAME TO format_2_contexts;

-- A host's context is its row of the latest committed batch. Writing a row removes those older than that one.
-- src/context/packed.rs describes the bytes.
CREATE TABLE contexts (
    host     TEXT NOT NULL,
    batch_id INTEGER NOT NULL,
    packed   BLOB NOT NULL,
    PRIMARY KEY (host, batch_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX contexts_by_batch ON contexts (batch_id);

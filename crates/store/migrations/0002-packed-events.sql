-- Format 2. One row holds what an import did to a host, where format 1 had one for each sighting.
-- The events of format_1_events are then packed into this table, and that one is dropped.

ALTER TABLE events RENAME TO format_1_events;

-- What imports did. A sighting's state is its last event of a committed import that is not undone.
-- src/events/packed.rs describes the bytes. Only pruning rewrites a row.
CREATE TABLE events (
    host      TEXT NOT NULL,
    feed_id   INTEGER NOT NULL,
    import_id INTEGER NOT NULL,
    part      INTEGER NOT NULL, -- a busy host takes several rows, so that none outgrows its page
    oldest    INTEGER,          -- the time of its earliest sighting; NULL if it holds only a withdrawal
    packed    BLOB NOT NULL,
    PRIMARY KEY (host, feed_id, import_id, part)
) STRICT, WITHOUT ROWID;

-- So that following one write does not read a month of others.
CREATE INDEX feed_changes ON changes (serial) WHERE kind = 'feed';
CREATE INDEX changes_by_time ON changes (at);

-- For how long sightings are kept; NULL is for good.
ALTER TABLE store ADD COLUMN retention_days INTEGER;
-- No window reaches back past this time.
ALTER TABLE store ADD COLUMN retained_from INTEGER NOT NULL DEFAULT 0;
-- The last value of retained_from for which pruning ran to its end.
ALTER TABLE store ADD COLUMN thinned_to INTEGER NOT NULL DEFAULT 0;

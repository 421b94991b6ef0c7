-- During a re-read a key has a row for each reader version: the older one goes when the re-read ends.
ALTER TABLE checkpoints RENAME TO old_checkpoints;

CREATE TABLE checkpoints (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    state BLOB,  -- NULL once it is erased
    PRIMARY KEY (source, key, version)
);

-- Nothing says whose text an agent's old checkpoints hold, so they are erased and its data is read again.
INSERT INTO checkpoints
SELECT source, key, iif(source = 'nats', 1, 0), iif(source = 'nats', state, NULL) FROM old_checkpoints;

DROP TABLE old_checkpoints;

-- The sessions that each checkpoint's stream has spoken of. See store/checkpoints.py.
CREATE TABLE checkpoint_sessions (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    session_id TEXT NOT NULL,
    is_namesake INTEGER NOT NULL,  -- the key holds the agent's id of this session
    PRIMARY KEY (source, key, session_id)
) WITHOUT ROWID

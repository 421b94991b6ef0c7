-- Store format 2. docs/architecture.md has the glossary.
--
-- In each table of public rows, `rev` is the rowid, so "all past a cursor" is a range scan with no index.
-- `row` is the public row as JSON, and what queries filter or sum by is also a typed column. A negative `rev`
-- marks a row that is not shown: a session with nothing in it yet, or a fork's copy of a call or a message.
-- `live` is 0 for history, which a subscriber to everything is not sent.
--
-- `item` is what the timeline merges events into, as MessagePack, and `version` is that of the reader that
-- made it. A row that another machine sent has no item. Every id begins with its session's id, so a session's
-- rows are a range of the index on `id`.
--
-- `calls` and `messages` declare nothing NOT NULL. With a constraint that could stop a REPLACE halfway, SQLite
-- first copies each page that it will touch, which adds a fifth to the cost of writing them.

CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value NOT NULL
) WITHOUT ROWID;

-- During a re-read a key has a row for each reader version. The older one goes when the re-read ends.
CREATE TABLE checkpoints (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    state BLOB, -- NULL once it is erased
    PRIMARY KEY (source, key, version)
);

-- The sessions that each checkpoint's stream has spoken of. See checkpoints.py.
CREATE TABLE checkpoint_sessions (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    session_id TEXT NOT NULL,
    is_namesake INTEGER NOT NULL, -- the key holds the agent's id of this session
    PRIMARY KEY (source, key, session_id)
) WITHOUT ROWID;

CREATE TABLE sessions (
    rev INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    native_id TEXT NOT NULL,
    parent_id TEXT,
    key TEXT,
    host TEXT,
    cwd TEXT,
    title TEXT,
    state TEXT NOT NULL,
    last_ts INTEGER NOT NULL,
    row TEXT,
    facts BLOB, -- SessionFacts; NULL if another machine sent the session
    needs_sweep INTEGER NOT NULL -- a newer reader has begun to read it again
);
CREATE INDEX sessions_by_activity ON sessions (last_ts, id);
CREATE INDEX sessions_by_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL;

-- Finds and counts the sessions that are shown. Triggers fill both tables. An index on `sessions` itself would
-- be written with every line of a transcript, as the rowid changes, and these columns seldom do.
CREATE TABLE session_lookup (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    native_id TEXT NOT NULL,
    state TEXT NOT NULL,
    cwd TEXT
) WITHOUT ROWID;
CREATE INDEX sessions_by_native_id ON session_lookup (native_id);
CREATE INDEX sessions_by_state ON session_lookup (state);
CREATE INDEX sessions_by_folder ON session_lookup (cwd);

CREATE TABLE session_counts (
    agent TEXT,
    state TEXT,
    count INTEGER NOT NULL,
    PRIMARY KEY (agent, state)
) WITHOUT ROWID;

CREATE TRIGGER session_inserted AFTER INSERT ON sessions BEGIN
    DELETE FROM session_lookup WHERE id = new.id
        AND (new.row IS NULL OR (state, cwd) IS NOT (new.state, new.cwd));
    INSERT INTO session_lookup SELECT new.id, new.agent, new.native_id, new.state, new.cwd
        WHERE new.row IS NOT NULL AND NOT EXISTS (SELECT 1 FROM session_lookup WHERE id = new.id);
END;
CREATE TRIGGER session_updated AFTER UPDATE OF row, state, cwd ON sessions BEGIN
    DELETE FROM session_lookup WHERE id = new.id
        AND (new.row IS NULL OR (state, cwd) IS NOT (new.state, new.cwd));
    INSERT INTO session_lookup SELECT new.id, new.agent, new.native_id, new.state, new.cwd
        WHERE new.row IS NOT NULL AND NOT EXISTS (SELECT 1 FROM session_lookup WHERE id = new.id);
END;
CREATE TRIGGER session_deleted AFTER DELETE ON sessions BEGIN
    DELETE FROM session_lookup WHERE id = old.id;
END;
CREATE TRIGGER session_counted AFTER INSERT ON session_lookup BEGIN
    INSERT INTO session_counts VALUES (new.agent, new.state, 1)
        ON CONFLICT (agent, state) DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER session_uncounted AFTER DELETE ON session_lookup BEGIN
    UPDATE session_counts SET count = count - 1 WHERE (agent, state) = (old.agent, old.state);
END;

-- Turns, spawns, details and the other items that are loaded with their session.
CREATE TABLE session_items (
    id TEXT PRIMARY KEY,
    link_key TEXT, -- equal for items that tie their sessions together
    item BLOB
) WITHOUT ROWID;
CREATE INDEX session_items_by_link ON session_items (link_key) WHERE link_key IS NOT NULL;

CREATE TABLE turn_ends (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    place INTEGER NOT NULL,
    is_copy INTEGER NOT NULL,
    version INTEGER NOT NULL,
    item BLOB
) WITHOUT ROWID;
CREATE INDEX turn_ends_by_place ON turn_ends (session_id, place);

-- Requests to the model. A NULL `model` is the session's.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    place INTEGER NOT NULL,
    is_copy INTEGER NOT NULL,
    version INTEGER NOT NULL,
    ts INTEGER NOT NULL,
    model TEXT,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    nanodollars INTEGER -- NULL where the agent records no cost
) WITHOUT ROWID;

CREATE TABLE runs (
    rev INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL,
    idx INTEGER NOT NULL,
    status TEXT NOT NULL,
    start_ts INTEGER NOT NULL,
    end_ts INTEGER NOT NULL,
    call_count INTEGER NOT NULL,
    live INTEGER NOT NULL,
    row TEXT
);
CREATE INDEX runs_by_session ON runs (session_id, idx);
CREATE INDEX runs_by_start ON runs (start_ts);

CREATE TABLE calls (
    rev INTEGER PRIMARY KEY,
    id TEXT UNIQUE,
    session_id TEXT,
    run_id TEXT,
    place INTEGER,
    version INTEGER,
    task TEXT, -- names the work that it left in the background
    name TEXT,
    family TEXT,
    command TEXT,
    status TEXT,
    start_ts INTEGER,
    exec_ts INTEGER,
    end_ts INTEGER,
    waiting_ms INTEGER,
    queued_ms INTEGER,
    background_status TEXT,
    background_end_ts INTEGER,
    signature_key TEXT, -- equal for the same call in the same project; set once it has ended
    live INTEGER,
    row TEXT,
    item BLOB
);
-- The columns after `run_id` let Insights add up a month of calls without reading their rows.
CREATE INDEX calls_by_run ON calls (
    run_id, command, status, start_ts, end_ts, waiting_ms, queued_ms, background_status, background_end_ts
);
CREATE INDEX calls_by_signature ON calls (signature_key, place) WHERE signature_key IS NOT NULL;
CREATE INDEX calls_in_background ON calls (session_id) WHERE background_status = 'open';
CREATE INDEX calls_unsettled ON calls (session_id) WHERE end_ts IS NULL OR task IS NOT NULL;

-- The end of what each running call has printed.
CREATE TABLE outputs (
    id TEXT PRIMARY KEY,
    text TEXT NOT NULL
);

-- The agent's own record of what a call changed in files, where it made one.
CREATE TABLE patches (
    id TEXT PRIMARY KEY,
    text TEXT NOT NULL
);

-- `words` is a prompt or a reply in full, or a call's command or path.
-- Any other body is a slice of one row of `bodies`. A call's two messages have no item of their own.
CREATE TABLE messages (
    rev INTEGER PRIMARY KEY,
    id TEXT UNIQUE,
    session_id TEXT,
    run_id TEXT,
    place INTEGER,
    role TEXT,
    ts INTEGER,
    call_id TEXT,
    tool_name TEXT,
    parent_place INTEGER,
    notice TEXT,
    live INTEGER,
    version INTEGER,
    item BLOB,
    body_id INTEGER,
    body_start INTEGER,
    body_end INTEGER,
    words TEXT
);
CREATE INDEX messages_by_session ON messages (session_id, place);

-- One zstd frame holds all the bodies that a batch brought to a session, which is far cheaper than a frame
-- for each. A body that replaces another gets its own. A frame is deleted when no message uses it any more.
CREATE TABLE bodies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    users INTEGER NOT NULL,
    frame BLOB
);
CREATE INDEX bodies_by_session ON bodies (session_id);

CREATE TABLE alerts (
    rev INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL,
    start_ts INTEGER NOT NULL,
    end_ts INTEGER,
    row TEXT
);
CREATE INDEX alerts_in_force ON alerts (session_id) WHERE end_ts IS NULL;

-- Alerts that the person has dismissed. Each keeps the row that it ended with, whatever is derived or sent later.
CREATE TABLE dismissed_alerts (
    id TEXT PRIMARY KEY
) WITHOUT ROWID;

-- Tombstones. `agent` and `lineage` (the session and those above it, space-separated) are what a subscriber's
-- filter needs to know of a row that is gone.
CREATE TABLE removals (
    rev INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    lineage TEXT NOT NULL,
    ts INTEGER NOT NULL,
    UNIQUE (id, kind)
);

-- Sessions that were removed on purpose. Activity after `until_ts` brings one back, unless it is `for_good`.
CREATE TABLE forgotten (
    session_id TEXT PRIMARY KEY,
    until_ts INTEGER NOT NULL,
    for_good INTEGER NOT NULL
) WITHOUT ROWID;

-- Values that could not be decoded, as they were found. See set_aside.py.
CREATE TABLE set_aside (
    session_id TEXT NOT NULL,
    table_name TEXT NOT NULL,
    column_name TEXT NOT NULL,
    id NOT NULL,
    value BLOB,
    ts INTEGER NOT NULL
);

-- Sessions that another machine sends: whose each is, and how it is shown. See relay/mirror.py.
CREATE TABLE mirrored_sessions (
    id TEXT PRIMARY KEY,
    origin TEXT NOT NULL,
    host TEXT NOT NULL,
    former_origin TEXT,
    shift_ms INTEGER NOT NULL,
    silent_ts INTEGER,
    removed_rev INTEGER NOT NULL
) WITHOUT ROWID;

-- The `rev` that each of their rows has at its origin. A working session or an alert in force is shown as
-- stale or ended while its origin is silent, so `sent` keeps it as it was sent, for when the origin is back.
CREATE TABLE mirrored_rows (
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    rev INTEGER NOT NULL,
    sent BLOB,
    PRIMARY KEY (id, kind)
) WITHOUT ROWID;
CREATE INDEX mirrored_rows_ongoing ON mirrored_rows (id) WHERE sent IS NOT NULL;

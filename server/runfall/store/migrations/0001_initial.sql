-- In every table of rows, `rev` is the rowid, so "all past a cursor" is a range scan and needs no index.
-- `row` is the public row as JSON; where it is NULL there is nothing to show, and `rev` is negative.
-- `facts` is what the timeline needs to go on. `news` is 0 for old history, which a subscriber to
-- everything is spared.
--
-- `calls` and `messages` declare nothing NOT NULL: for a REPLACE that a constraint could stop halfway, SQLite
-- first copies each page that it will touch, which is a fifth of the cost of writing them.

CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value NOT NULL
) WITHOUT ROWID;

CREATE TABLE checkpoints (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (source, key)
);

CREATE TABLE sessions (
    rev INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    native_id TEXT NOT NULL,
    key TEXT,
    parent_id TEXT,
    state TEXT NOT NULL,
    last_ts INTEGER NOT NULL,
    row TEXT,
    facts BLOB
);
CREATE INDEX sessions_by_activity ON sessions (last_ts, id);
CREATE INDEX sessions_by_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL;

-- Where each turn begins, and the run that it is part of.
CREATE TABLE turns (
    session_id TEXT NOT NULL,
    id TEXT NOT NULL,
    facts BLOB NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- The sessions on either end of a link between a call and a subagent that only a token tells.
CREATE TABLE tokens (
    token TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (token, session_id)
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
    news INTEGER NOT NULL,
    row TEXT,
    facts BLOB
);
CREATE INDEX runs_by_session ON runs (session_id, idx);
CREATE INDEX runs_by_start ON runs (start_ts);

-- Ids begin with their session's, so a session's calls are a range of the index on `id`.
CREATE TABLE calls (
    rev INTEGER PRIMARY KEY,
    id TEXT UNIQUE,
    session_id TEXT,
    run_id TEXT,
    position INTEGER,
    likeness TEXT, -- equal for the same call in the same project; set once it has ended
    news INTEGER,
    row TEXT,
    facts BLOB
);
CREATE INDEX calls_by_run ON calls (run_id);
CREATE INDEX calls_by_likeness ON calls (likeness, position) WHERE likeness IS NOT NULL;

-- `words` is what search looks at: a prompt or a reply in full, or a call's command or path.
-- Any other body is a slice of one row of `bodies`.
CREATE TABLE messages (
    rev INTEGER PRIMARY KEY,
    id TEXT UNIQUE,
    session_id TEXT,
    run_id TEXT,
    position INTEGER,
    role TEXT,
    ts INTEGER,
    call_id TEXT,
    tool_name TEXT,
    parent_position INTEGER,
    news INTEGER,
    body_id INTEGER,
    body_start INTEGER,
    body_end INTEGER,
    words TEXT
);
CREATE INDEX messages_by_session ON messages (session_id, position);

-- One zstd frame for all the bodies that a batch brought to a session: far cheaper than a frame each.
CREATE TABLE bodies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    frame BLOB NOT NULL
);
CREATE INDEX bodies_by_session ON bodies (session_id);

CREATE TABLE alerts (
    rev INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL,
    end_ts INTEGER,
    row TEXT NOT NULL
);
CREATE INDEX alerts_in_force ON alerts (session_id) WHERE end_ts IS NULL;

-- `agent` and `lineage` (the session and those above it, space-separated) let a filter outlive the row.
CREATE TABLE removals (
    rev INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    lineage TEXT NOT NULL,
    ts INTEGER NOT NULL,
    UNIQUE (id, kind)
);

-- Sessions that were removed on purpose: nothing up to `until_ts` brings them back.
CREATE TABLE forgotten (
    session_id TEXT PRIMARY KEY,
    until_ts INTEGER NOT NULL
) WITHOUT ROWID;

-- Sessions that another machine sends: whose each is, and how it is shown. See store/mirror.py.
CREATE TABLE mirrored_sessions (
    id TEXT PRIMARY KEY,
    origin TEXT NOT NULL,
    host TEXT NOT NULL,
    former_origin TEXT,
    shift_ms INTEGER NOT NULL,
    silent_ts INTEGER,
    removed_rev INTEGER NOT NULL
) WITHOUT ROWID;

-- The `rev` that each of their rows has at its origin. `live` is the row as it was sent, while it is one
-- that is shown otherwise if the origin goes silent.
CREATE TABLE mirrored_rows (
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    rev INTEGER NOT NULL,
    live BLOB,
    PRIMARY KEY (id, kind)
) WITHOUT ROWID;
CREATE INDEX mirrored_rows_live ON mirrored_rows (id) WHERE live IS NOT NULL;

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

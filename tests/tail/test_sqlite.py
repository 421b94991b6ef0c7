import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from runfall.tail.sqlite import DatabaseBusyError, DatabaseError, ForeignDatabase

SCHEMA = """
CREATE TABLE note (text);
CREATE TABLE credential (secret);
INSERT INTO credential VALUES ('dummy');
"""
OWNER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
for line in sys.stdin:
    print(db.execute(line).fetchall(), flush=True)
db.close()
"""
NOBODY = 65534


class Owner:
    """The database's own program. It never waits for a lock, so it dies if a reader blocks it."""

    def __init__(self, path):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([sys.executable, "-SI", "-c", OWNER, path], stdin=pipe, stdout=pipe)

    def run(self, statement):
        self.process.stdin.write(f"{statement}\n".encode())
        self.process.stdin.flush()
        answer = self.process.stdout.readline().decode().strip()
        assert answer, f"the owner failed on {statement}"
        return answer

    def note(self, text):
        self.run(f"INSERT INTO note VALUES ('{text}')")

    def kill(self):
        self.process.kill()
        self.close()

    def close(self):
        if self.process.returncode is None:
            self.process.communicate()


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def create(path, *notes):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = wal; {SCHEMA}")
        db.executemany("INSERT INTO note VALUES (?)", [(note,) for note in notes])


def notes(reader):
    with reader.snapshot() as db:
        return [text for (text,) in db.execute("SELECT text FROM note")]


def settle(reader, clock):
    for _ in range(3):
        reader.changed()
        clock.now += 60


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@contextmanager
def read_only(folder):
    """Nothing in it can be written, nor anything created, as on a read-only mount."""
    is_root = os.geteuid() == 0
    for path in [folder, *folder.iterdir()]:
        path.chmod(0o555)
    if is_root:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)
        for path in [folder, *folder.iterdir()]:
            path.chmod(0o755)


@pytest.fixture
def path():
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        create(Path(folder, "agent #1%.db"), "first")
        yield Path(folder, "agent #1%.db")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def reader(path, clock):
    with closing(ForeignDatabase(path, ["note"], clock)) as reader:
        yield reader


@pytest.fixture
def owner(path):
    with closing(Owner(path)) as owner:
        yield owner


def test_a_closed_database_is_read_and_left_as_it_was(path, reader):
    before = path.read_bytes()
    assert notes(reader) == ["first"]
    assert (names(path.parent), path.read_bytes()) == ([path.name], before)


def test_an_owner_that_exits_after_a_read_can_remove_its_log(path, reader, owner, clock):
    owner.note("second")
    assert notes(reader) == ["first", "second"]
    clock.now += reader.next_recheck_ms() / 1000
    reader.changed()
    owner.close()
    assert reader.changed()
    assert notes(reader) == ["first", "second"]
    assert names(path.parent) == [path.name]


def test_each_commit_is_noticed_and_quiet_is_quiet(reader, owner, clock):
    for number in range(3):
        settle(reader, clock)
        assert not reader.changed()
        assert reader.next_recheck_ms() is None
        owner.note(number)
        assert reader.changed()
        assert notes(reader)[-1] == str(number)


def test_a_commit_that_leaves_sizes_and_times_alone_is_noticed(path, reader, owner, clock):
    for _ in range(5):
        owner.note("filler")
    owner.run("PRAGMA wal_checkpoint(RESTART)")  # the log is now overwritten from its start
    log = Path(f"{path}-wal")
    before = log.stat()
    settle(reader, clock)
    notes(reader)
    owner.note("quiet")
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert log.stat().st_size == before.st_size
    assert reader.changed()


def test_a_change_of_the_files_is_followed_by_later_looks(reader, clock):
    assert reader.changed()
    assert not reader.changed()
    clock.now += reader.next_recheck_ms() / 1000
    assert reader.changed()


def test_the_owner_writes_during_a_snapshot_and_recycles_its_log_after_it(reader, owner):
    owner.note("second")
    with reader.snapshot() as db:
        assert db.execute("SELECT count(*) FROM note").fetchone() == (2,)
        owner.note("third")
        assert db.execute("SELECT count(*) FROM note").fetchone() == (2,)
    assert owner.run("PRAGMA wal_checkpoint(TRUNCATE)") == "[(0, 0, 0)]"
    assert notes(reader) == ["first", "second", "third"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("fate", ["runs", "close", "kill"])
def test_a_read_only_folder_is_read_whatever_became_of_the_owner(path, reader, owner, fate):
    owner.note("second")
    if fate != "runs":
        getattr(owner, fate)()
    with read_only(path.parent):
        assert notes(reader) == ["first", "second"]


def test_what_a_killed_owner_left_is_not_touched(path, reader, owner):
    owner.note("second")
    owner.kill()
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    assert notes(reader) == ["first", "second"]
    reader.close()
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before


def test_a_log_without_its_index_is_reported_and_not_passed_over(path, reader, owner):
    owner.note("second")
    owner.kill()
    Path(f"{path}-shm").unlink()
    with pytest.raises(DatabaseError, match="no -shm"):
        notes(reader)
    assert names(path.parent) == [path.name, f"{path.name}-wal"]


def test_a_replaced_file_is_opened_anew(path, reader, clock):
    assert notes(reader) == ["first"]
    reader.changed()
    create(path.with_name("new"), "other")
    if sys.platform == "win32":
        reader.close()
    shutil.move(path.with_name("new"), path)
    assert reader.changed()
    assert notes(reader) == ["other"]


def test_a_read_of_a_closed_database_is_void_if_it_was_written_meanwhile(path, reader, owner):
    def read_while_it_is_written():
        with reader.snapshot() as db:
            db.execute("SELECT * FROM note").fetchall()
            owner.note("x" * 10_000)
            owner.close()

    with pytest.raises(DatabaseBusyError):
        read_while_it_is_written()
    assert reader.changed()
    assert len(notes(reader)) == 2


def test_a_locked_database_is_busy_and_is_tried_again(reader, owner, clock):
    owner.run("PRAGMA journal_mode = delete")
    owner.run("BEGIN EXCLUSIVE")
    owner.note("second")
    settle(reader, clock)
    with pytest.raises(DatabaseBusyError):
        notes(reader)
    assert reader.changed()
    owner.run("COMMIT")
    assert notes(reader) == ["first", "second"]


def test_tables_appear_in_a_database_that_was_seen_empty(path, reader):
    path.write_bytes(b"")
    with reader.snapshot() as db:
        assert reader.columns(db) == {}
    create(path)
    with reader.snapshot() as db:
        assert reader.columns(db) == {"note": {"text"}, "credential": set()}


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM credential",
        "SELECT count(*) FROM credential",
        "SELECT (SELECT secret FROM credential) FROM note",
        "DELETE FROM note",
        "PRAGMA wal_checkpoint",
    ],
)
def test_only_reading_the_named_tables_is_allowed(reader, statement):
    with pytest.raises(DatabaseError, match=r"prohibited|not authorized"), reader.snapshot() as db:
        db.execute(statement)


def test_text_that_is_not_utf8_is_still_read(reader, owner):
    owner.run("INSERT INTO note VALUES (CAST(x'61ff62' AS TEXT))")
    assert notes(reader)[-1] == "a\ufffdb"


def test_a_link_is_followed_to_the_log_beside_its_target(path, owner, tmp_path):
    owner.note("second")
    (tmp_path / "link.db").symlink_to(path)
    with closing(ForeignDatabase(tmp_path / "link.db", ["note"])) as reader:
        assert notes(reader) == ["first", "second"]


@pytest.mark.parametrize(("content", "cause"), [(b"not a database" * 99, "damaged"), (None, "gone")])
def test_a_bad_file_is_reported_with_its_path_and_tried_again_later(path, reader, clock, content, cause):
    path.write_bytes(content) if content else path.unlink()
    settle(reader, clock)
    with pytest.raises(DatabaseError) as caught:
        notes(reader)
    assert caught.value.problem.where == str(path)
    assert cause in caught.value.problem.cause
    assert not reader.changed()
    clock.now += 60
    assert reader.changed()


def test_a_schema_from_a_newer_sqlite_names_the_version_and_not_damage(path, reader):
    option = "STRICT" if sqlite3.sqlite_version_info < (3, 37) else "STRICTER"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute(f"UPDATE sqlite_master SET sql = sql || ' {option}' WHERE name = 'note'")
    with pytest.raises(DatabaseError, match=f"SQLite {sqlite3.sqlite_version} is too old") as caught:
        notes(reader)
    assert "damaged" not in str(caught.value)


@contextmanager
def garbled_notes(path, owner):
    """Shows a reader a page that is half written, while the owner has the database open."""
    owner.run("INSERT INTO credential VALUES ('another')")
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + b"\xff" * 2048 + whole[6144:])
    yield
    path.write_bytes(whole)


def test_torn_reads_of_a_database_that_is_being_written_pass(path, reader, owner):
    for _ in range(3):
        with garbled_notes(path, owner), pytest.raises(DatabaseBusyError):
            notes(reader)
        assert reader.changed()
    assert notes(reader) == ["first"]


def test_damage_is_reported_once_it_repeats_on_unchanged_files_and_no_repair_is_advised(path, reader, owner):
    with garbled_notes(path, owner):
        with pytest.raises(DatabaseBusyError):
            notes(reader)
        with pytest.raises(DatabaseError, match="reads as damaged") as caught:
            notes(reader)
    assert "leave it as it is" in caught.value.fix

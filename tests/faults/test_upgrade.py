"""What can go wrong while a store of format 1 is upgraded. None of it may lose anything."""

import logging
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from runfall.store import NoRoomError, Store, StoreInUseError, format1, open_reader
from runfall.store.health_check import check_store
from runfall.store.lock import take_lock
from tests.faults.homes import contents
from tests.oracle import differences
from tests.store.format1_stores import unpack
from tests.support.disk import NO_BYTECODE
from tests.support.server import scratch_environment

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, limits and POSIX renames")

OPEN = """
import os, pathlib, resource, signal, sys
from runfall.store import Store, format1
from runfall.store.format1 import tables
def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
{fault}
Store.open(pathlib.Path(sys.argv[1])).close()
"""


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def released(data):
    return unpack("fork", data)


def open_in_a_process(data, fault):
    command = [sys.executable, "-c", OPEN.format(fault=fault), data]
    env = scratch_environment(data.parent / "home", **NO_BYTECODE)
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def connect(data):
    return closing(sqlite3.connect(data / "runfall.db", isolation_level=None))


def rename_every_session(db):
    db.execute("UPDATE sessions SET row = json_set(row, '$.title', 'Renamed')")


def titles(data):
    return {session["title"] for session in contents(data).values()}


@posix_only
@pytest.mark.parametrize(
    "moment",
    ["tables.forks.copies", "format1._sync", "pathlib.Path.replace"],
    ids=["midway", "before the sync", "before the rename"],
)
def test_a_kill_leaves_the_old_store_and_the_next_start_finishes(data, released, moment):
    before = (data / "runfall.db").read_bytes()
    assert open_in_a_process(data, f"{moment} = die").returncode == -signal.SIGKILL
    assert (data / "runfall.db").read_bytes() == before
    assert (data / "runfall.upgrade").exists()
    assert not any(differences(released, contents(data)))
    assert not (data / "runfall.upgrade").exists()
    assert stat.S_IMODE((data / "runfall.db").stat().st_mode) == 0o600


@posix_only
def test_a_disk_that_fills_up_midway_leaves_the_old_store_and_no_draft(data, released):
    before = (data / "runfall.db").read_bytes()
    failed = open_in_a_process(data, "resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))")
    assert "NoRoomError" in failed.stderr.splitlines()[-1]
    assert (data / "runfall.db").read_bytes() == before
    assert not (data / "runfall.upgrade").exists()
    assert not any(differences(released, contents(data)))


@pytest.mark.usefixtures("released")
def test_without_enough_room_it_does_not_begin_and_doctor_says_so(data, monkeypatch):
    monkeypatch.setattr(format1, "GROWTH", 2 * shutil.disk_usage(data).total / 4096)
    with pytest.raises(NoRoomError, match=r"needs [\d,.]+ MB more room"):
        Store.open(data)
    status, _ = check_store(data)
    assert (status.state, "more room" in status.fix) == ("error", True)


@pytest.mark.usefixtures("released")
def test_commits_that_were_only_in_the_wal_are_kept(data, tmp_path):
    with connect(data) as db:
        rename_every_session(db)
        killed = shutil.copytree(data, tmp_path / "killed")
    assert (killed / "runfall.db-wal").stat().st_size
    assert titles(killed) == {"Renamed"}


@posix_only
def test_a_reader_of_the_old_file_neither_sees_nor_harms_the_new_one(data, released):
    with connect(data) as reader:
        reader.execute("BEGIN")
        rows = reader.execute("SELECT * FROM runs").fetchall()
        with Store.open(data) as store:
            with store.writing(0) as writer:
                rename_every_session(writer.db)
            assert reader.execute("SELECT * FROM runs").fetchall() == rows
            reader.close()
            assert titles(data) == {"Renamed"}
    assert contents(data).keys() == released.keys()


@pytest.mark.usefixtures("released")
def test_a_reader_that_holds_commits_in_the_wal_puts_the_upgrade_off(data):
    with connect(data) as reader, connect(data) as writer:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs").fetchall()
        rename_every_session(writer)
        with pytest.raises(StoreInUseError, match="is reading it"):
            Store.open(data)
    assert titles(data) == {"Renamed"}


@pytest.mark.usefixtures("released")
def test_a_reader_leaves_the_store_of_a_running_older_release_alone(data):
    before = (data / "runfall.db").read_bytes()
    with closing(take_lock(data)), pytest.raises(StoreInUseError, match=r"older runfall.*Stop"):
        open_reader(data)
    assert (data / "runfall.db").read_bytes() == before


def test_a_corrupt_old_store_is_kept_aside_and_its_forgotten_sessions_stay_forgotten(data):
    unpack("forgotten", data)
    with connect(data) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'messages'").fetchone()
    with (data / "runfall.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with Store.open(data) as store, store.reader.transaction() as db:
        assert "damaged" in store.notice.detail
        assert sorted(db.execute("SELECT for_good FROM forgotten")) == [(0,), (1,)]
    assert len(list(data.glob("runfall.corrupt-*.db"))) == 1


@pytest.mark.usefixtures("released")
def test_progress_is_logged(data, caplog, monkeypatch):
    monkeypatch.setattr(format1, "PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "runfall.store.format1"):
        Store.open(data).close()
    assert "Upgrading the store: 1 of 2 sessions." in caplog.messages
    assert caplog.messages[-1] == "The store is upgraded."


def test_doctor_announces_the_upgrade_and_changes_nothing(data, released):
    (data / "damaged").touch()
    before = {file: file.read_bytes() for file in data.iterdir()}
    status, sessions = check_store(data)
    assert (status.state, "upgrades it" in status.detail, sessions) == ("ok", True, len(released))
    assert {file: file.read_bytes() for file in data.iterdir()} == before

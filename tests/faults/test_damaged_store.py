import json
import os
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from runfall.cli import main
from runfall.store import Store
from tests.faults.homes import assert_catches_up, contents, sessions, statuses
from tests.support.server import wait_for

PAGE = 4096


def runfall(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def execute(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(sql).fetchall()


def spoil_an_index_that_no_start_reads(path):
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_master WHERE name = 'bodies_by_session'")
    overwrite(path, (page - 1) * PAGE, b"\xff" * PAGE)


def change_a_byte_of_each_body(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for number, frame in db.execute("SELECT id, frame FROM bodies").fetchall():
            spoiled = frame[:-6] + bytes([frame[-6] ^ 1]) + frame[-5:]
            db.execute("UPDATE bodies SET frame = ? WHERE id = ?", (spoiled, number))


@pytest.fixture
def server(homes):
    """Not started yet. Its store has two sessions of each agent, of which one in all is forgotten."""
    homes.turn("first")
    homes.turn("second")
    server = homes.server()
    with homes.pipeline(server.data_dir) as pipeline:
        server.forgotten = next(each["id"] for each in pipeline.drain().export() if each["agent"] == "codex")
    assert runfall("forget", server.forgotten, "--data-dir", server.data_dir).exit_code == 0
    server.store = server.data_dir / "runfall.db"
    return server


def assert_rebuilt(server, homes):
    (aside,) = wait_for(
        lambda: "It is kept as" in server.output and list(server.data_dir.glob("*corrupt*.db"))
    )
    notice = statuses(server.wait_indexed())["store"]
    assert (notice["state"], str(aside) in notice["detail"]) == ("warning", True)
    expected = homes.clean_contents()
    del expected[server.forgotten]
    assert_catches_up(server, expected)
    assert (server.output.count("runfall is at"), "Traceback" in server.output) == (1, False)


@pytest.mark.parametrize(
    "spoil", [spoil_an_index_that_no_start_reads, lambda path: os.truncate(path, path.stat().st_size - PAGE)]
)
def test_damaged_pages_are_found_with_no_request(server, homes, spoil):
    spoil(server.store)
    with server:
        assert_rebuilt(server, homes)


def test_unreadable_rows_and_bodies_are_restored_while_subscribers_stay(server):
    expected = contents(server.data_dir)
    change_a_byte_of_each_body(server.store)
    execute(server.store, "UPDATE sessions SET row = '{}' WHERE row NOT NULL")
    with server, server.wait_indexed().subscribe() as subscriber:
        subscriber.until(lambda: len(subscriber.rows["sessions"]) == 7)
        for session in sessions(server):
            assert server.request(f"/api/sessions/{session['id']}/messages").status_code == 200
        assert_catches_up(server, expected)
        wait_for(lambda: "set aside" in statuses(server).get("store", {}).get("detail", ""))
    assert (list(server.data_dir.glob("*corrupt*")), "Traceback" in server.output) == ([], False)


def test_unreadable_facts_do_not_stop_new_work(server, homes):
    execute(server.store, "UPDATE sessions SET facts = x'c1'")
    with server:
        for name in ("first", "second"):
            homes.turn(name, "Go on")
        expected = homes.clean_contents()
        del expected[server.forgotten]
        assert_catches_up(server, expected)
    assert list(server.data_dir.glob("*corrupt*")) == []


def test_a_store_with_no_header_is_kept_as_it_was_and_the_loss_of_its_forgotten_is_told(server):
    overwrite(server.store, 0, bytes(100))
    before = server.store.read_bytes()
    with Store.open(server.data_dir) as store:
        assert "forgotten sessions could not be read" in store.notice.detail
    assert [each.read_bytes() for each in server.data_dir.glob("*corrupt*")] == [before]


@pytest.mark.parametrize("place", [lambda _: 60, lambda data: data.index(b"CREATE TABLE runs") + 7])
def test_a_damaged_format_number_or_schema_is_found_on_opening(server, place):
    overwrite(server.store, place(server.store.read_bytes()), b"\xbf")
    with Store.open(server.data_dir) as store:
        assert store.notice.state == "warning"
        assert store.loader.forgotten(server.forgotten)


def test_export_and_doctor_tell_of_an_unreadable_row(server, homes, caplog):
    execute(server.store, "UPDATE calls SET row = 'torn' WHERE rev = (SELECT max(rev) FROM calls)")
    result = runfall("export", "--data-dir", server.data_dir)
    assert (result.exit_code, len(json.loads(result.stdout)["sessions"])) == (0, 7)
    assert caplog.text.count("Skipped an unreadable row") == 1

    with homes.pipeline(server.data_dir) as pipeline:
        pipeline.export()
        pipeline.drain()
    for command in ("export", "doctor"):
        assert "rows that were set aside: 1" in runfall(command, "--data-dir", server.data_dir).output

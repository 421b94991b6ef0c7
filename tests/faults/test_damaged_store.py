import os
import sqlite3
from contextlib import closing, suppress

import pytest
from click.testing import CliRunner
from websockets.exceptions import ConnectionClosed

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
        server.forgotten = pipeline.drain().export()[0]["id"]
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


def test_a_reader_finds_a_damaged_body_and_subscribers_start_afresh(server, homes):
    with server, server.wait_indexed().subscribe() as subscriber:
        subscriber.catch_up()
        change_a_byte_of_each_body(server.store)
        refusal = server.request(f"/api/sessions/{sessions(server)[0]['id']}/messages")
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "store_damaged")
        with suppress(ConnectionClosed):
            subscriber.until(lambda: False)
        assert subscriber.connect().receive()["type"] == "snapshot"
        assert_rebuilt(server, homes)
        subscriber.until(lambda: len(subscriber.rows["sessions"]) == 7)


def test_a_snapshot_finds_a_row_that_cannot_be_decoded(server, homes):
    with server:
        server.wait_indexed()
        execute(server.store, "UPDATE sessions SET row = '{}'")
        with server.subscribe() as subscriber, pytest.raises(ConnectionClosed, match="1012"):
            subscriber.receive()
        assert_rebuilt(server, homes)


def test_the_writer_finds_facts_that_cannot_be_decoded(server, homes):
    execute(server.store, "UPDATE turns SET facts = x'c1'")
    with server:
        homes.turn("first", "Go on")
        assert_rebuilt(server, homes)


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
        assert store.past.forgotten_until(server.forgotten)


def test_an_export_that_meets_damage_says_so_and_the_next_start_acts_on_it(server):
    change_a_byte_of_each_body(server.store)
    result = runfall("export", "--data-dir", server.data_dir)
    assert (result.exit_code, "The store is damaged" in result.output) == (1, True)
    Store.open(server.data_dir).close()
    assert contents(server.data_dir) == {}

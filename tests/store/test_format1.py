"""What an upgraded store holds. `tests/faults/test_upgrade.py` has what can go wrong on the way."""

import sqlite3
from contextlib import closing
from itertools import chain

import pytest

from runfall.agents import installed
from runfall.ingest.retention import ask_to_forget
from runfall.settings import Settings
from runfall.store import Store
from runfall.timeline.fold import Timeline
from tests import oracle
from tests.faults.homes import contents
from tests.faults.old_stores import Moved
from tests.store import format1_scenes
from tests.store.format1_scenes import NOW, child, conflicts, history, main
from tests.store.format1_stores import names, unpack
from tests.support.pipeline import Pipeline
from tests.support.story import Story, calls, named, outline

RECORDINGS = [name for name in names() if "+" in name]
SCENES = format1_scenes.scenes()
FROZEN = oracle.frozen()


@pytest.fixture(autouse=True)
def _fixed_clock():
    with format1_scenes.fixed_clock():
        yield


def query(data_dir, sql):
    with closing(sqlite3.connect(data_dir / "runfall.db")) as db, db:
        return db.execute(sql).fetchall()


def differences(expected, data_dir):
    return sorted(oracle.differences(expected, contents(data_dir)))


def fresh(data_dir, *batches):
    with Pipeline(data_dir, now=NOW) as pipeline:
        for batch in batches:
            pipeline.tell(*batch)
    return contents(data_dir)


def derive_all_again(data_dir, now, host=None):
    row_ids = query(
        data_dir, "SELECT id FROM sessions UNION ALL SELECT id FROM runs UNION ALL SELECT id FROM calls"
    )
    with Store.open(data_dir) as store, store.writing(now) as writer:
        timeline = Timeline(store.loader, Settings(host=host), now, installed())
        writer.changes(timeline.repair([row_id for (row_id,) in row_ids], now))


@pytest.mark.parametrize("name", [name for name in names() if name != "conflicts"])
def test_the_export_is_the_releases_and_stays_so_when_every_row_is_derived_again(name, tmp_path):
    released = unpack(name, tmp_path)
    assert released
    assert differences(released, tmp_path) == []
    derive_all_again(
        tmp_path, oracle.NOW if name in RECORDINGS else NOW, "laptop" if name == "laptop" else None
    )
    assert differences(released, tmp_path) == []


@pytest.mark.parametrize("name", ["fork", "forgotten", "waits", "mirrored"])
def test_every_cursor_stays_valid(name, tmp_path):
    kinds = ("sessions", "runs", "calls", "messages", "alerts")
    queries = [f"SELECT rev, id FROM {kind} WHERE rev > 0" for kind in kinds]
    queries += [f"SELECT * FROM {table}" for table in ("meta", "removals")]
    unpack(name, tmp_path)
    before = [query(tmp_path, sql) for sql in queries]
    Store.open(tmp_path).close()
    assert [query(tmp_path, sql) for sql in queries] == before


@pytest.mark.parametrize("name", RECORDINGS)
def test_files_that_are_still_there_are_read_again_and_end_as_a_fresh_reading(name, tmp_path):
    recording = name.replace("+", "/")
    unpack(name, tmp_path / "data")
    agent = recording.partition("/")[0]
    oracle.unpack(recording, tmp_path / name / agent)
    source = Moved(agent, tmp_path / name)
    with Pipeline(tmp_path / "data", lambda: [source], now=oracle.NOW) as pipeline:
        pipeline.drain()
    assert differences(FROZEN[recording], tmp_path / "data") == []
    assert query(tmp_path / "data", "SELECT key FROM checkpoints WHERE version = 0") == []


@pytest.mark.parametrize("name", SCENES)
def test_new_events_continue_a_session_as_if_it_had_never_been_in_format_1(name, tmp_path):
    more = [
        main.presence(50, "busy"),
        main.result(51, "deploy"),
        child.result(51, "look"),
        child.end(52),
        main.wake(53, "t2"),
        main.say(54),
        main.spend(54, 5),
        main.end(55),
        main.prompt(60, "Was undone before it was read"),
    ]
    unpack(name, tmp_path / "old")
    fresh(tmp_path / "old", more)
    assert differences(fresh(tmp_path / "new", *SCENES[name], more), tmp_path / "old") == []


@pytest.mark.parametrize("name", [*SCENES, "conflicts"])
def test_a_scene_opens_as_it_was_and_a_reread_ends_as_a_fresh_reading(name, tmp_path):
    batches = SCENES.get(name) or [conflicts()]
    assert differences(unpack(name, tmp_path / "old"), tmp_path / "old") == []
    with Pipeline(tmp_path / "old", now=NOW) as pipeline:
        pipeline.tell(*chain(*batches), reread=True)
    assert differences(fresh(tmp_path / "new", *batches), tmp_path / "old") == []


@pytest.mark.parametrize("name", ["fork", "restamped fork"])
def test_a_fork_shows_the_shared_history_once_its_origin_is_removed(name, tmp_path):
    unpack(name, tmp_path)
    with Pipeline(tmp_path, now=NOW) as pipeline:
        origin_id = named(pipeline)["id"]
        shared = [(each.role, each.text, each.tool_input) for each in pipeline.messages(origin_id)]
        ask_to_forget(tmp_path, origin_id)
        (fork,) = pipeline.drain().export()
        assert outline(fork) == [("Shared", ["make"]), ("Its own", [])]
        assert [run["status"] for run in fork["runs"]] == ["ok", "ok"]
        assert (fork["usage"]["output_tokens"], calls(fork)["make"]["result"]) == (70, "built")
        assert [(each.role, each.text, each.tool_input) for each in pipeline.messages(fork["id"])][
            :-2
        ] == shared


def test_what_was_forgotten_stays_forgotten_and_a_pruned_session_can_resume(tmp_path):
    forgotten, pruned = Story("forgotten"), Story("pruned")
    unpack("forgotten", tmp_path)
    with Pipeline(tmp_path, now=NOW) as pipeline:
        pipeline.tell(*history(forgotten), *history(pruned), reread=True)
        assert [each["native_id"] for each in pipeline.export()] == ["main"]
        pipeline.tell(forgotten.prompt(50), pruned.prompt(50, "Resumed"))
        assert {each["native_id"] for each in pipeline.export()} == {"main", "pruned"}
        assert outline(named(pipeline, "pruned")) == [("Resumed", [])]
    assert b"Shared" not in (tmp_path / "runfall.db").read_bytes()


def test_mirrored_sessions_and_the_relays_position_are_kept(tmp_path):
    queries = ["SELECT * FROM mirrored_sessions", "SELECT * FROM mirrored_rows"]
    unpack("mirrored", tmp_path)
    before = [query(tmp_path, sql) for sql in queries]
    with Store.open(tmp_path) as store:
        assert store.checkpoints.load("nats", 1) == ({"position": b"[]"}, set())
    assert all(before)
    assert [query(tmp_path, sql) for sql in queries] == before
    assert query(tmp_path, "SELECT host, facts FROM sessions") == [("laptop", None)]


def test_a_frame_that_no_message_uses_is_dropped(tmp_path):
    unpack("replaced body", tmp_path)
    assert query(tmp_path, "SELECT count(*) FROM bodies") == [(2,)]
    Store.open(tmp_path).close()
    assert query(tmp_path, "SELECT users FROM bodies") == [(1,)]


@pytest.mark.parametrize("table", ["sessions", "runs", "turns", "calls"])
def test_unreadable_facts_are_set_aside_and_cost_no_row(table, tmp_path):
    released = unpack("plain", tmp_path)
    query(tmp_path, f"UPDATE {table} SET facts = x'c1'")
    (tmp_path / "damaged").touch()  # as the release did on meeting them
    count = query(tmp_path, f"SELECT count(*) FROM {table}")[0][0]
    assert differences(released, tmp_path) == []
    assert query(tmp_path, "SELECT table_name, value FROM set_aside") == [(table, b"\xc1")] * count
    derive_all_again(tmp_path, NOW)
    assert differences(released, tmp_path) == []


@pytest.mark.parametrize("table", ["sessions", "runs", "calls"])
def test_an_unreadable_row_is_set_aside_and_derived_again(table, tmp_path):
    released = unpack("plain", tmp_path)
    query(tmp_path, f"UPDATE {table} SET row = CAST(x'7bff' AS TEXT) WHERE row IS NOT NULL")
    with Pipeline(tmp_path, now=NOW) as pipeline:
        pipeline.export()  # meets the row
        pipeline.drain()
    assert differences(released, tmp_path) == []
    assert query(tmp_path, "SELECT table_name, value FROM set_aside") == [(table, b"{\xff")]

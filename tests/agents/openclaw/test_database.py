from contextlib import closing

import pytest

from runfall.agents.openclaw import database
from runfall.agents.openclaw.tables import zstd
from runfall.tail import sqlite_sessions
from runfall.testing import truth_faults
from tests.agents.openclaw.entries import (
    SESSION,
    T0,
    answer,
    as_lines,
    asks,
    call,
    header,
    outline,
    prompt,
    result,
    span,
)
from tests.agents.openclaw.stores import DatabaseWriter
from tests.support.gateway_recording import truth_of, unpack
from tests.support.pipeline import Pipeline, calls_of, export_of

OPENING = [header(), prompt(0), asks(1000, call("a"))]
CLOSING = [result(2000, "a"), answer(3000)]


@pytest.fixture
def store(tmp_path):
    with closing(DatabaseWriter(tmp_path / "home")) as store:
        yield store


@pytest.fixture
def pipeline(store, tmp_path):
    with Pipeline.of(tmp_path / "data", "openclaw", store.home, now=T0 + 10_000) as pipeline:
        yield pipeline


def test_rows_are_followed_as_they_come_and_across_a_restart(store, pipeline):
    store.append(*OPENING)
    assert outline(pipeline.drain().export()[0]) == [("Go", "open", ["a"])]
    store.append(CLOSING[0])
    assert calls_of(pipeline.drain().export()[0])[0]["status"] == "ok"
    store.append(CLOSING[1])
    assert outline(pipeline.restart().drain().export()[0]) == [("Go", "ok", ["a"])]
    assert pipeline.status()[0].formats == ["SQLite store"]


def test_packed_rows_are_read_and_a_bad_one_costs_only_itself(store, pipeline):
    bomb = zstd.compress(b" " * 40 * 2**20)
    store.append(*OPENING, b"not zstd", bomb, zstd.compress(as_lines([result(2000, "a", "x" * 5000)])))
    assert calls_of(pipeline.drain().export()[0])[0]["result"] == "x" * 5000
    assert [(problem.where, problem.count) for problem in pipeline.status()[0].problems] == [
        (f"{store.path} ({SESSION})", 1)
    ] * 2


def test_a_transcript_that_was_rewritten_in_place_is_read_again(store, pipeline):
    store.append(*OPENING)
    pipeline.drain()
    store.db.execute("DELETE FROM transcript_events")
    store.append(OPENING[2], *CLOSING)
    store.db.execute("INSERT INTO transcript_rewrite_watermarks VALUES (?, 'second')", [SESSION])
    assert outline(pipeline.drain(T0 + 20_000).export()[0]) == [("Go", "ok", ["a"])]


def test_true_times_reach_every_call_of_a_long_session_that_reuses_its_ids(store, pipeline):
    store.append(header(), prompt(0))
    for at in range(1000, 151_000, 1000):
        store.append(asks(at, call("call_0")), result(at + 800, "call_0", "x" * 2000))
        store.step(at + 10, "tool.call", toolCallId="call_0", name="exec")
        store.step(at + 90, "tool.result", toolCallId="call_0", name="exec", success=True)
    spans = [span(each) for each in calls_of(pipeline.drain().export()[0])]
    assert spans == [(at + 10, at + 90) for at in range(1000, 151_000, 1000)]


def test_a_later_prompt_comes_later_though_the_clock_stepped_back(store, pipeline):
    store.append(header())
    for at, text in [(100, "first"), (3_600_000, "second"), (5000, "third")]:
        store.append(prompt(at, text), answer(at + 1000))
        followed = pipeline.drain().export()
    for (session,) in (followed, export_of("openclaw", store.home)):
        assert [run["user_prompt"] for run in session["runs"]] == ["first", "second", "third"]


def test_more_sessions_than_one_page_lists_are_all_found(store, pipeline, monkeypatch):
    monkeypatch.setattr(database, "_SESSIONS_PER_PAGE", 7)
    for number in range(20):
        store.append(prompt(number, f"Errand {number}"), session=f"s{number}")
    assert len(pipeline.drain().export()) == 20


def test_a_subagents_parent_is_the_session_that_its_key_named_at_the_time(store, pipeline):
    windows = [("old", "main", None, 1), ("child", "sub", "main", 2), ("new", "main", None, 3)]
    store.db.executemany("INSERT INTO session_windows VALUES (?, ?, ?, ?)", windows)
    for session, *_, at in windows:
        store.append(prompt(at), session=session)
    sessions = {session["native_id"]: session for session in pipeline.drain().export()}
    assert sessions["child"]["parent_session_id"] == sessions["old"]["id"]


def test_a_deleted_session_comes_from_its_archive_with_its_key(store, pipeline):
    store.db.execute("INSERT INTO session_transcript_archives VALUES (?, 'agent:main:x')", [SESSION])
    archive = store.home / f"agents/main/sessions/{SESSION}.jsonl.deleted.2026.{'a' * 32}.zst"
    archive.parent.mkdir()
    archive.write_bytes(zstd.compress(as_lines(OPENING + CLOSING)))
    (session,) = pipeline.drain().export()
    assert (session["key"], outline(session)) == ("agent:main:x", [("Go", "ok", ["a"])])


def test_a_store_of_unknown_shape_is_reported_with_its_path_until_it_is_known(store, pipeline):
    store.append(*OPENING)
    store.db.execute("ALTER TABLE transcript_events RENAME COLUMN event_json TO body")
    (problem,) = pipeline.drain().status()[0].problems
    assert (problem.where, "Upgrade" in problem.fix) == (str(store.path), True)
    store.db.execute("ALTER TABLE transcript_events RENAME COLUMN body TO event_json")
    assert (len(pipeline.drain(T0 + 20_000).export()), pipeline.status()[0].problems) == (1, [])


def test_a_column_and_a_table_that_an_upgrade_adds_are_used_at_once(store, pipeline):
    store.append(*OPENING)
    store.db.execute("ALTER TABLE transcript_events RENAME COLUMN event_zstd TO unknown")
    store.db.execute("ALTER TABLE session_windows RENAME TO other")
    pipeline.drain()
    store.db.execute("ALTER TABLE transcript_events RENAME COLUMN unknown TO event_zstd")
    store.db.execute("ALTER TABLE other RENAME TO session_windows")
    store.db.execute("INSERT INTO session_windows VALUES (?, 'agent:main:x', NULL, 1)", [SESSION])
    store.append(zstd.compress(as_lines([result(2000, "a", "packed")])))
    (session,) = pipeline.drain(T0 + 20_000).export()
    assert (session["key"], calls_of(session)[0]["result"]) == ("agent:main:x", "packed")


def lock(store):
    store.db.execute("PRAGMA journal_mode = delete")
    store.db.execute("BEGIN EXCLUSIVE")
    store.append(*CLOSING)


def test_a_single_pass_waits_for_a_passing_lock(store, monkeypatch):
    store.append(*OPENING)
    lock(store)
    changed = sqlite_sessions.SqliteSessions.changed

    def look_then_unlock(storage, now):
        try:
            return changed(storage, now)
        finally:
            store.db.commit()

    monkeypatch.setattr(sqlite_sessions.SqliteSessions, "changed", look_then_unlock)
    assert [outline(each) for each in export_of("openclaw", store.home)] == [[("Go", "ok", ["a"])]]


def test_a_lock_that_lasts_is_reported_until_it_ends(store, pipeline, monkeypatch):
    monkeypatch.setattr(sqlite_sessions, "BUSY_TRIES", 3)
    store.append(*OPENING)
    lock(store)
    assert [problem.cause for problem in pipeline.drain().status()[0].problems] == [
        "Another program has locked it."
    ]
    store.db.commit()
    assert (len(pipeline.drain(T0 + 20_000).export()), pipeline.status()[0].problems) == (1, [])


def test_a_database_that_holds_only_credentials_is_no_problem(store, pipeline):
    for (table,) in store.db.execute(
        "SELECT name FROM sqlite_master WHERE sql LIKE '%session_id%'"
    ).fetchall():
        store.db.execute(f"DROP TABLE {table}")
    assert pipeline.drain().status()[0].problems == []


def test_a_stopped_gateways_database_is_read_under_any_name_and_left_as_it_was(tmp_path):
    (stored,) = unpack("2026.9.6", tmp_path).rglob("*.sqlite")
    copy = stored.rename(stored.with_name("backup"))
    before = copy.read_bytes()
    assert truth_faults(truth_of("2026.9.6"), export_of("openclaw", copy)) == []
    assert (list(copy.parent.iterdir()), copy.read_bytes()) == ([copy], before)


def test_what_is_not_known_is_counted_once_and_without_a_warning(store, pipeline):
    store.append(*OPENING, {"type": "hologram"}, asks(2000, {"type": "smell"}), *CLOSING)
    pipeline.drain()
    store.db.execute("DELETE FROM transcript_events WHERE seq > 4")  # so it is read from its start again
    pipeline.restart()
    (status,) = pipeline.drain().status()
    assert [(each.kind, each.name, each.count) for each in status.unknown] == [
        ("block", "smell", 1),
        ("record", "hologram", 1),
    ]
    assert status.state == "ok"

import json

import pytest

from runfall.clock import wall_clock
from runfall.feed import Cursor, Subscription
from runfall.feed.frames import next_frame, parse_cursor
from runfall.store import removal
from runfall.store.changes import read_log
from tests.support.pipeline import Pipeline
from tests.support.served import Actor
from tests.support.server import Replica

MINUTE = 60_000
DAY = 24 * 60 * MINUTE


class Follower(Replica):
    """A client that asks for one frame at a time."""

    def __init__(self, pipeline, **wanted):
        super().__init__()
        self._pipeline, self._wanted, self._position = pipeline, Subscription(**wanted), Cursor()

    def resume(self, cursor):
        self._position = parse_cursor(cursor, self._wanted)
        return self

    def next(self):
        with self._pipeline.store.reader.transaction() as db:
            frame = next_frame(db, read_log(db), self._wanted, self._position)
        assert len(frame.text.encode()) < 1_000_000
        self._position = frame.cursor
        return self.apply(json.loads(frame.text))

    def catch_up(self):
        while self.next()["more"]:
            pass
        return self

    def held(self, kind, field):
        return sorted(row[field] for row in self.rows[kind].values())


def talkative(pipeline):
    with Actor(pipeline, "talkative") as session:
        session.prompt()
        for _ in range(200):
            session.say("\x01" * 2000)
    return session


def test_a_snapshot_of_everything_has_what_is_open_or_recent(pipeline):
    now = wall_clock()
    Actor(pipeline, "old", at=now - 10 * MINUTE).run("finished long ago")
    Actor(pipeline, "recent", at=now - MINUTE).run("just finished")
    for name, age in (("hanging", 30 * MINUTE), ("stale", DAY)):
        session = Actor(pipeline, name, at=now - age)
        session.prompt(name)
        session.result(session.call("before the hang"))
        session.call(name)
    follower = Follower(pipeline).catch_up()
    assert follower.held("sessions", "native_id") == ["hanging", "old", "recent", "stale"]
    assert follower.held("runs", "user_prompt") == ["go", "hanging"]
    assert follower.held("calls", "summary") == ["hanging", "just finished"]
    assert follower.held("alerts", "kind") == ["stuck"]


def test_a_sessions_snapshot_has_ten_runs_with_calls_the_current_one_and_their_subagents(pipeline):
    start = wall_clock() - DAY
    session = Actor(pipeline, "session", at=start)
    for number in range(1, 13):
        session.prompt()
        if number in (1, 12):
            child = Actor(pipeline, f"child {number}", at=session.ts).run(f"by child {number}")
            session.result(session.adopt(child))
        session.result(session.call(f"{number:02}"), after=1000)
        session.finish()
        session.run()
    Actor(pipeline, "stranger").run("by a stranger")
    follower = Follower(pipeline, session=session.id).catch_up()
    own = [run["idx"] for run in follower.rows["runs"].values() if run["session_id"] == session.id]
    assert sorted(own) == [*range(5, 24, 2), 24]
    assert follower.held("sessions", "native_id") == ["child 1", "child 12", "session"]
    assert [text for text in follower.held("calls", "summary") if text.startswith("by")] == ["by child 12"]
    assert set(follower.held("messages", "run_id")) == set(follower.rows["runs"])


def test_a_subagents_earlier_rows_arrive_when_it_is_linked(pipeline):
    parent, child = Actor(pipeline, "parent"), Actor(pipeline, "child")
    parent.prompt()
    follower = Follower(pipeline, session=parent.id).catch_up()
    child.prompt()
    child.call("before the link")
    assert follower.catch_up().rows["calls"] == {}
    parent.adopt(child)
    assert "before the link" in follower.catch_up().held("calls", "summary")


def test_history_is_news_only_to_those_who_follow_its_session(pipeline):
    old = Actor(pipeline, "old", at=wall_clock() - DAY).run()
    everything, one = Follower(pipeline).catch_up(), Follower(pipeline, session=old.id).catch_up()
    with old:
        old.run("yesterday")
    frame = everything.next()
    assert [name for name, rows in frame.items() if isinstance(rows, list) and rows] == ["sessions"]
    assert one.catch_up().held("calls", "summary") == ["yesterday"]


def test_filters_by_agent_and_kind_hold_for_snapshots_deltas_and_removals(pipeline):
    ours, theirs = Actor(pipeline, "ours", agent="a").run("1"), Actor(pipeline, "theirs", agent="b").run("x")
    follower = Follower(pipeline, agent="a", kinds=frozenset({"calls"})).catch_up()
    ours.run("2")
    theirs.run("y").forget()
    assert follower.catch_up().held("calls", "summary") == ["1", "2"]
    assert [kind for kind, rows in follower.rows.items() if rows] == ["calls"]
    assert follower.frames[-1]["removed"] == []
    ours.forget()
    assert follower.catch_up().rows["calls"] == {}


def test_with_message_refs_a_snapshot_has_no_messages_and_a_delta_only_names_them(pipeline):
    session = Actor(pipeline, "session").run("make")
    follower = Follower(pipeline, session=session.id, message_refs=True).catch_up()
    whole = Follower(pipeline, session=session.id).catch_up()
    assert follower.rows == whole.rows | {"messages": {}}
    assert "message_refs" not in follower.frames[0]
    session.run("test")
    frame, messages = follower.next(), whole.next()["messages"]
    assert len(messages) == 3
    assert frame["messages"] == []
    assert frame["message_refs"] == [{k: m[k] for k in ("id", "session_id", "call_id")} for m in messages]
    assert "message_refs" not in whole.frames[-1]
    assert whole.resume(follower.cursor).next()["type"] == "snapshot"


def test_a_session_that_comes_back_never_shares_a_frame_with_its_removal(pipeline):
    session = Actor(pipeline, "session").run("before")
    follower = Follower(pipeline).catch_up()
    with pipeline.store.writing(wall_clock()) as writer:
        removal.forget(writer, [session.id], for_good=False)
    pipeline.restart()
    session.ts += 10
    session.run("after")
    assert follower.catch_up().held("calls", "summary") == ["after"]


def test_a_big_snapshot_goes_on_in_deltas_and_misses_no_change_meanwhile(pipeline):
    session = talkative(pipeline)
    follower = Follower(pipeline, session=session.id)
    follower.next()
    session.call("meanwhile")
    follower.catch_up()
    kinds = [(frame["type"], frame["more"]) for frame in follower.frames]
    assert kinds == [("snapshot", True), ("delta", True), ("delta", True), ("delta", False)]
    assert follower.rows == Follower(pipeline, session=session.id).catch_up().rows


def test_a_big_backlog_can_be_resumed_from_any_of_its_frames(pipeline):
    follower = Follower(pipeline).catch_up()
    talkative(pipeline)
    while follower.resume(follower.cursor).next()["more"]:
        pass
    assert [frame["type"] for frame in follower.frames] == ["snapshot", "delta", "delta", "delta"]
    assert len(follower.rows["messages"]) == 201


def test_a_row_too_big_for_any_frame_still_arrives(pipeline):
    session = Actor(pipeline, "session")
    session.prompt()
    session.call("make", name="x" * 1_100_000)
    (name,) = Follower(pipeline, session=session.id).catch_up().held("calls", "name")
    assert name.startswith("x" * 100)


def test_half_a_snapshot_is_not_resumed(pipeline):
    follower = Follower(pipeline, session=talkative(pipeline).id)
    assert follower.resume(follower.next()["cursor"]).next()["type"] == "snapshot"


def test_a_cursor_suits_only_its_store_and_its_filter(pipeline, tmp_path):
    cursor = Follower(pipeline).catch_up().cursor
    assert Follower(pipeline).resume(cursor).next()["type"] == "delta"
    assert Follower(pipeline, agent="a").resume(cursor).next()["type"] == "snapshot"
    with Pipeline(tmp_path / "other") as other:
        assert Follower(other).resume(cursor).next()["type"] == "snapshot"


@pytest.mark.parametrize("ending", ["5", "-1", "x", ".0", "9" * 5000, "²"], ids=lambda ending: ending[:4])
def test_a_cursor_from_the_future_or_a_mangled_one_gets_a_snapshot(pipeline, ending):
    cursor = Follower(pipeline).catch_up().cursor
    assert Follower(pipeline).resume(cursor + ending).next()["type"] == "snapshot"


def test_a_cursor_older_than_the_tombstones_gets_a_snapshot(pipeline):
    session = Actor(pipeline, "session").run("make")
    follower = Follower(pipeline).catch_up()
    session.forget()
    pipeline.drain(wall_clock() + 8 * DAY)
    assert follower.next()["type"] == "snapshot"
    assert follower.rows["sessions"] == {}

"""Storage that is written while runfall watches."""

import itertools
import threading
from contextlib import closing

import msgspec
import pytest

from runfall.agents.opencode import AGENT
from runfall.checkpoint import Checkpoint
from runfall.clock import wall_clock
from runfall.mounts import are_local
from runfall.source import Context
from runfall.tail.timers import IDLE_MS, next_tick
from runfall.tail.watches import HAS_INOTIFY
from tests.agents.opencode.stores import T0, DatabaseWriter, TreeWriter, calls_in, runs_of, texts_of, tool
from tests.support.pipeline import export_of
from tests.support.server import Server, wait_for


def undone(sessions):
    return [run["user_prompt"] for run in runs_of(sessions) if run["undone"]]


def started(home, checkpoints=None):
    source = AGENT.open_home(home)
    source.start(Context(checkpoints=checkpoints or {}, reread=False, wake=lambda: None, follow=True))
    source.poll(T0 + 1000)
    return source


def batches_of(source):
    return [source.read() for _ in iter(source.pending, None)]


def test_a_bar_opens_while_its_call_runs_and_closes_at_its_end(agent, look):
    agent.prompt("ses_a", 0, "Build")
    agent.step("ses_a", 10, tool("make", "pending"))
    assert calls_in(look())["make"]["status"] == "open"

    agent.part("ses_a", 10, 0, tool("make", start=50))
    sessions = look()
    call = calls_in(sessions)["make"]
    assert (call["start_ts"], call["summary"], call["approximate"]) == (T0 + 50, "make", False)
    assert sessions[0]["state"] == "working"

    agent.part("ses_a", 10, 0, tool("make", start=400))  # some versions move the start with each update
    look()
    agent.part("ses_a", 10, 0, tool("make", "completed", start=400, end=900, metadata={"exit": 2}))
    call = calls_in(look())["make"]
    assert (call["status"], call["start_ts"], call["end_ts"]) == ("error", T0 + 50, T0 + 900)


def test_parallel_subagents_are_linked_while_they_run(agent, look):
    agent.prompt("ses_a", 0, "Survey")
    tasks = [tool(name, name="task", start=20, input={"description": name}) for name in ("north", "south")]
    agent.step("ses_a", 10, *tasks)
    for name in ("south", "north"):
        agent.session(f"ses_{name}", at=15, parent="ses_a", title=f"{name} (@general subagent)")
        agent.prompt(f"ses_{name}", 30, "Look")
    sessions = look()

    names = {session["id"]: session["native_id"] for session in sessions}
    links = {
        name: (call["status"], names[call["child_session_id"]]) for name, call in calls_in(sessions).items()
    }
    assert links == {"north": ("open", "ses_north"), "south": ("open", "ses_south")}


def test_a_prompt_sent_mid_run_leaves_the_running_step_in_its_own_run(agent, look):
    agent.prompt("ses_a", 0, "Build")
    agent.step("ses_a", 10, tool("slow", start=20))
    agent.prompt("ses_a", 100, "And test")
    assert calls_in(look())["slow"]["status"] == "open"

    late = tool("late", "completed", start=150, end=160)
    agent.step("ses_a", 10, tool("slow", "completed", start=20, end=200), late, end=210, finish="tool-calls")
    look()
    agent.step("ses_a", 220, tool("test", start=230))
    runs = [(run["status"], [call["native_id"] for call in run["tool_calls"]]) for run in runs_of(look())]
    assert runs == [("ok", ["slow", "late"]), ("open", ["test"])]


def test_a_call_that_a_crash_left_open_is_given_up_when_a_later_step_begins(agent, look):
    agent.prompt("ses_a", 0, "Build")
    agent.step("ses_a", 10, tool("lost", start=20))
    look()
    agent.step("ses_a", 500)
    call = calls_in(look())["lost"]
    assert (call["status"], call["end_ts"]) == ("interrupted", None)


def test_a_revert_can_be_moved_and_taken_back(agent, pipeline, look):
    for number in (1, 2, 3):
        agent.turn("ses_a", number * 100, f"turn {number}")
    look()
    agent.session("ses_a", at=400, revert=200)
    assert undone(look()) == ["turn 2", "turn 3"]
    agent.session("ses_a", at=5000, revert=300)
    pipeline.restart()
    assert undone(look()) == ["turn 3"]
    agent.session("ses_a", at=6000)
    assert undone(look()) == []


def test_a_revert_that_was_never_seen_is_told_from_what_the_next_prompt_replaced(agent, look):
    for number in (1, 2, 3):
        agent.turn("ses_a", number * 100, f"turn {number}")
    look()
    agent.remove("ses_a", 200, 201, 205, 300, 301, 305)
    agent.turn("ses_a", 400, "turn 4")
    sessions = look()
    assert undone(sessions) == ["turn 2", "turn 3"]
    assert list(calls_in(sessions)) == ["turn 1", "turn 2", "turn 3", "turn 4"]


def test_records_that_only_vanish_change_nothing(agent, look):
    agent.turn("ses_a", 100, "first")
    agent.turn("ses_a", 200, "second")
    before = look()
    agent.remove("ses_a", 100, 101, 105)
    agent.session("ses_a", at=200)
    assert look() == before


def test_a_turn_written_after_the_clock_was_set_back_is_not_missed(agent, look):
    agent.turn("ses_a", 100, "first")
    agent.turn("ses_a", 900, "second")
    look()
    agent.turn("ses_a", 500, "third")
    sessions = look()
    assert (len(calls_in(sessions)), undone(sessions)) == (3, [])


def prompts_in(sessions):
    return [run["user_prompt"] for run in runs_of(sessions)]


@pytest.mark.parametrize("release", ["1.2.27", "1.19.5", "2.2.5"])
def test_a_later_prompt_in_a_database_comes_later_though_the_clock_stepped_back(release, tmp_path, look):
    with closing(DatabaseWriter(tmp_path / "home", release)) as agent:
        for seq, (at, text) in enumerate([(100, "first"), (3_600_000, "second"), (500, "third")], 1):
            if release == "2.2.5":
                agent.session("ses_a", at=at)
                agent.message_v2("ses_a", at, "user", seq=seq, text=text)
            else:
                agent.turn("ses_a", at, text)
            followed = look()
        assert prompts_in(followed) == ["first", "second", "third"]
        assert prompts_in(export_of("opencode", agent.home)) == ["first", "second", "third"]


@pytest.mark.parametrize("release", ["1.1.34", "0.15.2", "local"])
def test_a_session_that_was_imported_from_files_goes_by_time(release, v1, look):
    for at, text in [(300, "third"), (100, "first"), (200, "second")]:
        v1.turn("ses_a", at, text)
    v1.db.execute("UPDATE session SET version = ?", [release])
    assert prompts_in(look()) == ["first", "second", "third"]


def test_a_restart_reads_only_what_changed_meanwhile(agent):
    agent.turn("ses_done", 100, "done")
    agent.turn("ses_busy", 200, "earlier")
    agent.prompt("ses_busy", 300, "Build")
    agent.step("ses_busy", 310, tool("make", start=320))
    first = started(agent.home)
    saved = {key: value for batch in batches_of(first) for key, value in batch.checkpoints.items()}
    first.close()
    assert len(saved) == 2
    assert max(map(len, saved.values())) < 1000
    with closing(started(agent.home, saved)) as unchanged:
        assert batches_of(unchanged) == []

    agent.part("ses_busy", 310, 0, tool("make", "completed", start=320, end=330))
    (batch,) = batches_of(started(agent.home, saved))
    assert {event.native_id for event in batch.events if hasattr(event, "input")} == {"make"}


def cut_short(saved):
    return saved[:-1]


def with_a_bad_position(saved):
    return msgspec.structs.replace(Checkpoint.decode(saved), saved=b"no position").encode()


@pytest.mark.parametrize("spoil", [cut_short, with_a_bad_position])
def test_a_session_whose_checkpoint_is_damaged_is_read_again(agent, spoil):
    agent.turn("ses_a", 100, "first")
    with closing(started(agent.home)) as first:
        (batch,) = batches_of(first)
    agent.turn("ses_a", 200, "second")
    with closing(
        started(agent.home, {key: spoil(saved) for key, saved in batch.checkpoints.items()})
    ) as again:
        events = [event for batch in batches_of(again) for event in batch.events]
    assert {event.native_id for event in events if hasattr(event, "input")} == {"first", "second"}


def test_a_session_that_cannot_be_read_is_reported_until_it_is_deleted(tmp_path, pipeline, look):
    agent = TreeWriter(tmp_path / "home")
    agent.turn("ses_a", 0, "fine")
    agent.session("ses_b")
    (loop := agent.home / "storage/message/ses_b").symlink_to(loop)
    look()
    assert ["ses_b" in problem.where for problem in pipeline.status()[0].problems] == [True]
    (agent.home / "storage/session/p/ses_b.json").unlink()
    look()
    assert (pipeline.status()[0].state, pipeline.status()[0].problems) == ("ok", [])


def test_history_goes_newest_first_in_slices_and_yields_to_live_work(v1):
    v1.turn("ses_old", 0, "old")
    for number in range(60):
        v1.turn("ses_long", 100 + number * 10, f"turn {number}")
    v1.turn("ses_middle", 50, "middle")
    source = started(v1.home)
    first = source.read()
    assert (first.stream, first.caught_up, source.indexing()) == ("ses_long", False, True)

    v1.turn("ses_live", 5000, "live")
    source.poll(T0 + 6000)
    rest = batches_of(source)
    assert list(dict.fromkeys(batch.stream for batch in rest)) == [
        "ses_live",
        "ses_long",
        "ses_middle",
        "ses_old",
    ]
    long = [event for batch in (first, *rest) if batch.stream == "ses_long" for event in batch.events]
    assert len({event.native_id for event in long if hasattr(event, "input")}) == 60
    assert not source.indexing()


def test_a_file_caught_empty_is_read_again(tmp_path, pipeline, look):
    agent = TreeWriter(tmp_path / "home")
    agent.prompt("ses_a", 0, "Build")
    agent.step("ses_a", 10, {"type": "text", "text": "On it."}, "")
    look()
    assert pipeline.status()[0].skipped == 1
    agent.part("ses_a", 10, 1, tool("make", start=20))
    sessions = look()
    assert calls_in(sessions)["make"]["status"] == "open"
    assert texts_of(pipeline, sessions[0]) == [("user", "Build"), ("assistant", "On it.")]
    assert (pipeline.status()[0].state, pipeline.status()[0].skipped) == ("ok", 0)


def test_a_server_pushes_a_running_call_and_never_blocks_the_agent(v1, tmp_path):
    start = wall_clock() - T0
    with Server(tmp_path, "--opencode", v1.home) as server, server.wait_indexed().subscribe() as subscriber:

        def statuses():
            return [call["status"] for call in subscriber.rows["calls"].values()]

        v1.prompt("ses_a", start, "Build")
        for number in range(10):  # the writer fails at once if it meets a lock
            v1.step("ses_a", start + 1 + number, tool(f"call {number}", start=start + 20))
            subscriber.until(lambda number=number: len(statuses()) == number + 1)
            assert statuses()[-1] == "open"
            v1.part(
                "ses_a",
                start + 1 + number,
                0,
                tool(f"call {number}", "completed", start=start + 20, end=start + 30),
            )
        subscriber.until(lambda: statuses() == ["ok"] * 10)
        wait_for(lambda: v1.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0))


@pytest.fixture
def resting(v1, tmp_path):
    """A source that only a file event wakes, the event that it sets then, and the times of later polls."""
    if not HAS_INOTIFY or not are_local([str(tmp_path)]):
        pytest.skip("only inotify on a local disk is trusted")
    v1.prompt("ses_a", 0, "Build")
    woken, ticks = threading.Event(), itertools.count(next_tick(IDLE_MS, T0 + 60_000), IDLE_MS)

    def is_resting():
        now = next(ticks)
        due_ts = source.poll(now)
        return not batches_of(source) and due_ts == now + IDLE_MS

    with closing(AGENT.open_home(tmp_path / "home")) as source:
        source.start(Context(checkpoints={}, reread=False, wake=woken.set, follow=True))
        wait_for(is_resting)
        woken.clear()
        yield source, woken, ticks


def test_a_quiet_database_is_polled_seldom_and_a_commit_wakes_its_source(v1, resting):
    source, woken, ticks = resting
    v1.prompt("ses_b", 0, "Test")
    wait_for(woken.is_set)
    source.poll(next(ticks))
    assert "ses_b" in {batch.stream for batch in batches_of(source)}


def test_a_commit_just_after_another_is_read_after_a_short_rest(v1, resting):
    source, woken, ticks = resting
    v1.prompt("ses_b", 0, "Test")
    wait_for(woken.is_set)
    due_ts = source.poll(now := next(ticks))
    batches_of(source)
    v1.prompt("ses_c", 0, "Ship")
    assert due_ts <= now + 25
    source.poll(due_ts)
    assert "ses_c" in {batch.stream for batch in batches_of(source)}

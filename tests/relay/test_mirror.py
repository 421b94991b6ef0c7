"""From one store into another, with no broker between them."""

import random
from functools import partial

import msgspec
import pytest

from runfall.events import Observed, Printed, Spawned
from runfall.ingest.retention import ask_to_forget
from runfall.relay import mirror
from runfall.settings import Settings
from runfall.store import board, removal
from runfall.store.changes import Filter, changes_since
from tests.relay.machines import Dashboard, Machine
from tests.support.pipeline import Pipeline
from tests.support.search import find
from tests.support.story import START, Story, at, calls, named
from tests.timeline.test_conflicts import BOTH_AT_WORK, one, texts, two, write

main, child = Story(), Story("child")
DONE = (
    main.prompt(0, "Mend the till", by_person=False),
    main.call(1, "make"),
    main.result(2, "make", result="built"),
    main.say(3),
    main.end(3),
)
WAITING = (main.prompt(0), main.call(1, "deploy"), main.presence(2, "waiting", waiting_for="approval"))


@pytest.fixture
def laptop(tmp_path):
    with Machine(tmp_path / "laptop", "laptop", now=at(10)) as machine:
        yield machine


@pytest.fixture
def other(tmp_path):
    with Machine(tmp_path / "other", "other", now=at(10)) as machine:
        yield machine


@pytest.fixture
def desk(tmp_path):
    with Dashboard(tmp_path / "desk", now=at(10)) as dashboard:
        yield dashboard


def progress_of(key, text):
    printed = Printed(session="main", key=key, ts=at(5), text=text)
    return printed, Observed(session="main", key=key, activity="lock", detail=text)


def forget(machine, session_id):
    ask_to_forget(machine.store.path.parent, session_id)
    machine.drain(machine.now + 1000)


def test_rows_arrive_whole_and_are_found_by_search(laptop, desk):
    desk.take(laptop.tell(*DONE).batches())
    assert desk.rows() == laptop.rows()
    assert named(desk)["host"] == "laptop"
    assert calls(named(desk))["make"]["result"] == "built"
    with desk.store.reader.transaction() as db:
        assert [hit.role for hit in find(db, "make", 10)] == ["tool_call"]


def test_repeats_in_any_order_change_nothing(laptop, desk):
    batches = [batch for event in DONE for batch in laptop.tell(event).batches()]
    ended = []
    desk.ingester.on_commit(lambda commit: ended.extend(commit.ended))
    rev = desk.take(reversed(batches)).store.rev
    assert desk.take(random.Random(1).sample(batches, len(batches))).rows() == laptop.rows()
    assert desk.store.rev == rev
    assert [call.native_id for _, call in ended] == ["make"]


def test_history_is_no_news_on_the_dashboard_either(laptop, desk):
    days_ago = -3 * 86_400
    laptop.tell(main.prompt(days_ago), *main.whole_call(days_ago, days_ago + 1, "a"), main.end(days_ago + 2))
    with desk.take(laptop.batches()).store.reader.transaction() as db:
        assert [type(row).__name__ for row in changes_since(db, 0, Filter()).rows] == ["Session"]
    assert desk.rows() == laptop.rows()


def test_a_rebuilt_store_takes_over_and_unchanged_rows_keep_their_revs(tmp_path, laptop, desk):
    before = [batch for event in DONE for batch in laptop.tell(event).batches()]
    rev = desk.take(before).store.rev
    with Machine(tmp_path / "rebuilt", "laptop", now=at(10)) as rebuilt:
        assert desk.take(rebuilt.tell(*DONE).batches()).store.rev == rev
        desk.take(rebuilt.tell(main.prompt(5, "More")).batches())
        assert desk.take(before).rows() == rebuilt.rows()


def test_a_session_that_two_hosts_send_stays_with_the_first_until_that_is_away(laptop, other, desk):
    rev = desk.take(laptop.tell(*DONE).batches()).store.rev
    assert desk.take(other.tell(*DONE, main.prompt(5, "More")).batches()).store.rev == rev
    desk.learn(laptop, silent_ts=at(6)).take(other.tell(main.say(7)).batches())
    assert (named(desk)["host"], named(desk)["last_ts"]) == ("other", at(7))


def test_what_the_dashboard_reads_itself_wins_whichever_came_first(laptop, desk):
    desk.take(laptop.tell(*WAITING).batches())
    assert desk.alerts()
    desk.tell(main.prompt(0), *main.whole_call(1, 4, "deploy"), main.end(5))
    rev = desk.store.rev
    desk.take(laptop.tell(main.say(3)).batches()).learn(laptop, silent_ts=at(9))
    assert (named(desk)["host"], named(desk)["state"]) == ("desk", "idle")
    assert [alert.kind for alert in desk.alerts()] == ["finished"]
    assert desk.store.rev == rev


def test_silence_makes_work_stale_and_ends_alerts_until_it_is_over(laptop, desk):
    desk.take(laptop.tell(*WAITING).batches()).learn(laptop, silent_ts=at(8))
    session = named(desk.restart())
    assert (session["state"], session["state_ts"], desk.alerts()) == ("stale", at(8), [])
    assert calls(session)["deploy"]["status"] == "open"
    assert desk.learn(laptop).rows() == laptop.rows()
    assert len(desk.alerts()) == 1


def test_without_a_broker_nothing_remote_seems_to_run_and_no_host_is_named(tmp_path, laptop):
    with Dashboard(tmp_path / "desk", now=at(10)) as desk:
        desk.take(laptop.tell(*WAITING).batches()).tell(child.prompt(-99_999), child.end(-99_998))
        assert named(desk, "child")["host"] == "desk"
    with Pipeline(tmp_path / "desk", now=at(11), settings=Settings()) as alone:
        alone.ingester.after_indexing(partial(mirror.update_origins, {}))
        assert (named(alone.drain())["state"], alone.alerts()) == ("stale", [])
        assert named(alone, "child")["host"] is None


def test_a_clock_found_to_be_off_moves_every_time_and_back(laptop, desk):
    desk.take(laptop.tell(*WAITING).batches()).learn(laptop, shift_ms=-60_000)
    desk.take(laptop.tell(main.presence(3, "busy"), main.result(4, "deploy")).batches())
    session = named(desk)
    call, (run,) = calls(session)["deploy"], session["runs"]
    assert (session["start_ts"], call["start_ts"], call["end_ts"]) == (at(-60), at(-59), at(-56))
    assert run["waits"][0]["start_ts"] == named(laptop)["runs"][0]["waits"][0]["start_ts"] - 60_000
    assert [message.ts for message in desk.messages(session["id"])] == [at(-60), at(-59), at(-56)]
    assert desk.learn(laptop).rows() == laptop.rows()


def test_a_subagent_that_is_linked_late_is_sent_again_to_those_who_watch_its_parent(laptop, desk):
    laptop.tell(main.prompt(0), main.call(1, "task", "Task"), child.prompt(2), *child.whole_call(3, 4, "ls"))
    rev = desk.take(laptop.batches()).store.rev
    desk.take(laptop.tell(main.spawn("task", child="child")).batches())
    with desk.store.reader.transaction() as db:
        sent = changes_since(db, rev, Filter(session=named(desk)["id"])).rows
    assert calls(named(desk, "child"))["ls"]["id"] in [row.id for row in sent]
    assert desk.rows() == laptop.rows()


def test_the_board_is_made_even_if_two_sessions_name_each_other_as_parent(laptop, desk):
    (batch,) = laptop.tell(main.prompt(0), child.prompt(2)).batches()
    first, second = batch.sessions
    first.parent_session_id, second.parent_session_id = second.id, first.id
    with desk.take([batch]).store.reader.transaction() as db:
        assert {lane.id for lane in board.lanes(db, desk.now)} == {first.id, second.id}


def test_rows_that_a_fork_hands_to_its_original_go_from_the_dashboard_too(laptop, desk):
    def history(story, created):
        return (
            story.seen(created_ts=at(created)),
            story.prompt(1),
            *story.whole_call(2, 3, "ls"),
            story.end(4),
        )

    fork = Story("fork")
    desk.take(laptop.tell(*history(fork, 5), fork.prompt(6, "Go on")).batches())
    assert list(calls(named(desk, "fork"))) == ["ls"]
    assert desk.take(laptop.tell(*history(main, 0)).batches()).rows() == laptop.rows()
    assert calls(named(desk, "fork")) == {}


@pytest.mark.parametrize("days_offline", [0, 8])
def test_a_session_forgotten_at_home_goes_and_no_repeat_brings_it_back(laptop, desk, days_offline):
    batches = laptop.tell(*DONE, child.prompt(0), child.end(1)).batches()
    desk.take(batches)
    forget(laptop, named(laptop)["id"])
    with laptop.store.writing(laptop.now + days_offline * removal.DAY_MS) as writer:
        removal.drop_old_tombstones(writer)
    assert desk.take([*laptop.batches(), *batches]).rows() == laptop.rows()
    assert [session["native_id"] for session in desk.export()] == ["child"]


def test_a_session_forgotten_on_the_dashboard_stays_away(laptop, desk):
    forget(desk.take(laptop.tell(*DONE).batches()), named(laptop)["id"])
    assert desk.take(laptop.tell(main.prompt(20), now=at(21)).batches()).rows() == {}


def test_a_session_pruned_on_the_dashboard_comes_back_only_with_new_work(tmp_path, laptop):
    batches = laptop.tell(*DONE).batches()
    with Dashboard(tmp_path / "desk", now=at(10), keep_days=1) as desk:
        desk.take(batches).drain(START + 2 * removal.DAY_MS)
        assert desk.take(batches).rows() == {}
        desk.take(laptop.tell(main.prompt(2 * 86_400, "Again"), now=desk.now).batches())
        assert [run["user_prompt"] for run in named(desk)["runs"]] == ["Again"]


def test_what_a_dashboard_was_sent_is_not_forwarded_from_its_folder(laptop, desk):
    (batch,) = desk.take(laptop.tell(*DONE).batches()).tell(child.prompt(0)).batches()
    assert [session.native_id for session in batch.sessions] == ["child"]
    assert batch.calls == []


def test_progress_and_the_output_so_far_arrive_and_go_with_the_result(laptop, desk):
    laptop.tell(main.prompt(0), main.call(1, "a"), *progress_of("a", "one\ntwo\n"), now=at(5))
    call = calls(named(desk.take(laptop.batches())))["a"]
    assert (call["progress"]["last_line"], call["progress"]["activity"]) == ("two", "lock")
    assert call["output"] == "one\ntwo\n"
    desk.take(laptop.tell(main.result(6, "a"), now=at(6)).batches())
    with desk.store.reader.transaction() as db:
        assert db.execute("SELECT count(*) FROM outputs").fetchone() == (0,)


def test_a_recorded_patch_arrives_with_its_call(laptop, desk):
    laptop.tell(main.prompt(0), main.call(1, "a", "edit"), main.result(2, "a", patch="+new"))
    with desk.take(laptop.batches()).store.reader.transaction() as db:
        assert db.execute("SELECT text FROM patches").fetchall() == [("+new",)]


def test_one_path_on_three_machines_is_no_conflict(laptop, other, desk):
    desk.take(laptop.tell(one.prompt(0, "Tax"), *write(one, 2)).batches())
    desk.take(other.tell(two.prompt(1, "Cart"), *write(two, 4)).batches())
    assert texts(desk.tell(main.prompt(5), *write(main, 6))) == []


def test_a_conflict_arrives_and_without_bodies_names_nothing(laptop, desk):
    laptop.tell(*BOTH_AT_WORK, *write(one, 2), *write(two, 4))
    assert texts(desk.take(laptop.batches(bodies=False))) == ["Another session wrote the same file"] * 2


def test_without_bodies_no_text_leaves(laptop, desk):
    laptop.tell(
        main.seen(title="SECRET title"),
        main.prompt(0, "SECRET prompt"),
        main.say(1, "SECRET thought", "thinking"),
        main.call(2, "a", input={"command": "SECRET one"}),
        main.result(3, "a", result="SECRET result", patch="+SECRET line"),
        main.call(4, "b", input={"command": "SECRET two"}),
        *progress_of("b", "SECRET output"),
        main.presence(5, "waiting", waiting_for="approval"),
    )
    assert "SECRET" in laptop.alerts()[0].text
    batches = laptop.batches(bodies=False)
    assert b"SECRET" not in msgspec.json.encode(batches)
    assert desk.take(batches).rows().keys() == laptop.rows().keys()
    session = named(desk)
    assert session["bodies_withheld"]
    assert [(call["input"], call["result"]) for call in calls(session).values()] == [(None, None)] * 2


@pytest.mark.parametrize("forgets_at_home", [True, False])
def test_new_work_in_a_reused_session_shows_without_what_was_forgotten(laptop, desk, forgets_at_home):
    old = laptop.tell(*DONE, agent="openclaw").batches()
    desk.take(old)
    forget(laptop if forgets_at_home else desk, named(laptop)["id"])
    assert desk.take(laptop.batches()).rows() == {}
    new = laptop.tell(main.prompt(20, "Again"), now=at(21), agent="openclaw").batches()
    session = named(desk.take([*new, *old]))
    assert [run["user_prompt"] for run in session["runs"]] == ["Again"]
    assert [message.text for message in desk.messages(session["id"])] == ["Again"]


def test_an_unreadable_copy_of_an_ongoing_row_stops_nothing(laptop, desk):
    desk.survives_faults = True
    desk.take(laptop.tell(*WAITING).batches())
    with desk.store.writing(desk.now) as writer:
        writer.db.execute("UPDATE mirrored_rows SET sent = 'torn' WHERE kind = 'alerts'")
    assert named(desk.learn(laptop, silent_ts=at(9)))["state"] == "stale"
    assert "set aside: 1" in desk.store.set_aside_warning.detail


def test_a_dismissed_alert_stays_ended_when_its_machine_falls_silent_and_returns(laptop, desk):
    (alert,) = desk.take(laptop.tell(*WAITING).batches()).alerts()
    desk.ingester.submit(lambda writer: writer.dismiss(alert.id))
    assert desk.drain().alerts() == []
    assert desk.learn(laptop, silent_ts=at(11)).learn(laptop).alerts() == []


@pytest.mark.parametrize("linked_late", [False, True])
def test_a_later_subagent_of_a_session_forgotten_on_the_dashboard_stays_away_too(laptop, desk, linked_late):
    forget(desk.take(laptop.tell(*DONE).batches()), named(laptop)["id"])
    laptop.tell(main.prompt(20), main.call(21, "task"), child.prompt(22), now=at(23))
    if linked_late:
        assert desk.take(laptop.batches()).rows()
    laptop.tell(Spawned(session="main", key="task", child="child"))
    assert desk.take(laptop.batches()).rows() == {}
    assert desk.take(laptop.tell(child.say(24), now=at(25)).batches()).rows() == {}


@pytest.mark.parametrize(("agent", "shown"), [("claude-code", []), ("openclaw", [("task", ["Later"])])])
def test_a_running_subagent_outlives_a_forget_only_if_its_agent_reuses_sessions(laptop, desk, agent, shown):
    launch = (main.prompt(0), main.call(1, "task"), Spawned(session="main", key="task", child="child"))
    desk.take(laptop.tell(*launch, child.prompt(2), child.end(3), agent=agent).batches())
    forget(desk, named(laptop)["id"])
    desk.take(laptop.tell(child.prompt(20, "Later"), now=at(21), agent=agent).batches())
    assert [(each["title"], [run["user_prompt"] for run in each["runs"]]) for each in desk.export()] == shown

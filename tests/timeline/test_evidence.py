"""Verdicts that rest on what the probe observes and on what agents record of running calls."""

import pytest
from msgspec.structs import replace

from runfall.events import Observed, Presence, Printed, ProcessSeen, RequestFailed, TaskEnded, Waited
from runfall.model import OUTPUT_BYTES, Process
from runfall.settings import Settings
from tests.support.pipeline import Pipeline
from tests.support.story import Story, at, calls, named

main, child = Story(), Story("child")
RUNNING = (main.prompt(0), main.call(1, "a"))
IN_BACKGROUND = (*RUNNING, main.result(2, "a", task="t"))


def observed(activity, quiet_since=None, key="a", **more):
    quiet_ts = None if quiet_since is None else at(quiet_since)
    return Observed(session="main", key=key, activity=activity, quiet_since=quiet_ts, **more)


def printed(seconds, text):
    return Printed(session="main", key="a", ts=at(seconds), text=text)


def failure(seconds, **more):
    return RequestFailed(session="main", key=str(seconds), ts=at(seconds), **more)


def texts(pipeline):
    return [alert.text for alert in pipeline.alerts()]


def test_progress_shows_the_last_drawn_line_and_goes_with_the_result(pipeline):
    pipeline.tell(
        *RUNNING, printed(2, "one\n\x1b[32m10%\r\x1b[32m90%\x1b[0m\n\n"), observed("busy"), now=at(2)
    )
    call = calls(named(pipeline))["a"]
    assert call["progress"] == {"last_line": "90%", "output_ts": at(2), "activity": "busy", "detail": None}
    assert call["output"] == "one\n\x1b[32m90%\x1b[0m\n\n"
    call = calls(named(pipeline.tell(main.result(2.1, "a"), now=at(2.1))))["a"]
    assert (call["progress"], call["output"]) == (None, None)
    with pipeline.store.reader.transaction() as db:
        assert db.execute("SELECT count(*) FROM outputs").fetchone() == (0,)


def test_only_the_end_of_a_flood_is_kept(pipeline):
    pipeline.tell(*RUNNING, printed(2, "é" * 10**6 + "\nlast"), now=at(2))
    output = calls(named(pipeline))["a"]["output"]
    assert OUTPUT_BYTES - 2 <= len(output.encode()) <= OUTPUT_BYTES
    assert output.endswith("é\nlast")


def test_progress_changes_at_most_once_a_second_and_catches_up(pipeline):
    pipeline.drain()
    pipeline.tell(*RUNNING, printed(2, "one"), now=at(2)).tell(printed(2.3, "two"), now=at(2.3))
    assert calls(named(pipeline))["a"]["progress"]["last_line"] == "one"
    assert calls(named(pipeline.drain(at(3))))["a"]["progress"]["last_line"] == "two"


def test_a_restart_drops_what_was_observed(pipeline):
    seen = ProcessSeen(session="main", ts=at(2), process=Process(pid=7, alive=True))
    assert named(pipeline.tell(*IN_BACKGROUND, main.end(3), seen, observed("busy"), now=at(3)))["process"][
        "alive"
    ]
    session = named(pipeline.restart().drain(at(9)))
    assert (session["process"]["alive"], calls(session)["a"]["progress"]) == (None, None)


@pytest.fixture
def probed(tmp_path):
    with Pipeline(tmp_path, now=at(0), settings=Settings(first_look_ms=3_000)) as pipeline:
        yield pipeline


def test_the_clock_alone_decides_only_once_the_probe_has_had_its_look(probed):
    probed.tell(*RUNNING, observed("busy"), now=at(400))
    assert texts(probed.restart().drain(at(500))) == []
    assert texts(probed.tell(observed("busy"), now=at(502)).drain(at(510))) == []
    assert texts(probed.restart().drain(at(600)).drain(at(602))) == []
    assert [alert.ground for alert in probed.drain(at(603)).alerts()] == ["inferred"]


@pytest.mark.parametrize("story", [RUNNING, (*IN_BACKGROUND, main.end(3))], ids=["open", "in the background"])
def test_a_stuck_call_stays_stuck_across_a_restart_until_it_moves(probed, story):
    (before,) = texts(probed.tell(*story, observed("sleeping", 10), now=at(10)).drain(at(400)))
    assert texts(probed.restart().drain(at(500))) == [before]
    assert texts(probed.tell(observed("sleeping", 501), now=at(502)).drain(at(510))) == [before]
    assert texts(probed.tell(observed("sleeping", 512), now=at(514))) == []


def test_a_run_that_left_a_server_stays_finished_across_a_restart(probed):
    probed.tell(*IN_BACKGROUND, main.end(3), observed("listening", 3), now=at(3))
    assert texts(probed) == texts(probed.restart().drain(at(9))) == ["Finished"]


def test_a_busy_call_is_not_stuck_however_long_it_takes(pipeline):
    assert texts(pipeline.tell(*RUNNING, observed("busy"), now=at(3000))) == []


@pytest.mark.parametrize(
    ("seen", "due", "reason"),
    [
        (observed("sleeping", 10), 310, "No progress for over 5m, sleeping"),
        (observed("input", 10), 70, "No progress for over 1m, waiting for input"),
        (
            observed("lock", 10, detail="held by psql"),
            70,
            "No progress for over 1m, behind a lock (held by psql)",
        ),
        (observed("listening", 10, detail="port 80"), 310, "No progress for over 5m, listening (port 80)"),
        (observed("sleeping", 10, sleep_until=at(900)), 960, "No progress for over 5m, sleeping"),
        (printed(10, "one"), 310, "No output for over 5m, going by the clock alone"),
    ],
)
def test_a_call_is_stuck_by_its_evidence_and_the_alert_names_the_cause(pipeline, seen, due, reason):
    assert texts(pipeline.tell(*RUNNING, seen, now=at(due - 1))) == []
    assert texts(pipeline.drain(at(due))) == [f"{reason}: bash a"]


def test_a_busy_call_that_prints_nothing_is_stuck_at_three_times_its_usual_length(pipeline):
    earlier = [
        each for n in (1, 2, 3) for each in main.whole_call(-300 * n, 200 - 300 * n, f"c{n}", input="make")
    ]
    pipeline.tell(*earlier, main.prompt(0), main.call(1, "a", input="make"), observed("busy"), now=at(600))
    assert texts(pipeline) == []
    assert texts(pipeline.drain(at(601))) == ["No output for over 5m, usually 3m 20s, busy: bash make"]


def test_a_plain_sleep_is_not_stuck_before_its_time_though_nothing_is_observed(pipeline):
    assert (
        texts(pipeline.tell(main.prompt(0), main.call(1, "a", input={"command": "sleep 20m"}), now=at(1200)))
        == []
    )
    assert len(texts(pipeline.drain(at(1300)))) == 1


@pytest.mark.parametrize(
    ("activity", "kinds"), [("lock", ["stuck"]), ("listening", ["finished"]), ("busy", [])]
)
def test_background_work_is_stuck_or_a_server_or_still_at_work(pipeline, activity, kinds):
    seen = observed(activity, None if activity == "busy" else 3)
    pipeline.tell(*IN_BACKGROUND, main.say(3), main.end(3), seen, now=at(400))
    assert [alert.kind for alert in pipeline.alerts()] == kinds


def test_a_polled_command_keeps_one_clock(pipeline):
    pipeline.tell(*IN_BACKGROUND, now=at(2))
    for second in range(3, 300, 30):
        pipeline.tell(*main.whole_call(second, second + 29, f"poll{second}", polls="t"), now=at(second + 29))
    (alert,) = pipeline.drain(at(303)).alerts()
    by_key = calls(named(pipeline))
    assert alert.call_id == by_key["a"]["id"] == by_key["poll3"]["polls_call_id"]


def test_background_work_is_counted_once_when_it_ends_with_its_own_outcome(pipeline):
    ended = []
    pipeline.ingester.on_commit(
        lambda commit: ended.extend(call.background.status for _, call in commit.ended)
    )
    pipeline.tell(*IN_BACKGROUND, now=at(2))
    pipeline.tell(
        TaskEnded(session="main", task="t", ts=at(8), status="interrupted", certain=False), now=at(8)
    )
    pipeline.tell(TaskEnded(session="main", task="t", ts=at(9), status="error", exit_code=2), now=at(9))
    assert (ended, calls(named(pipeline))["a"]["background"]["exit_code"]) == (["error"], 2)


def test_an_approval_is_a_wait_that_names_its_call_and_never_counts_as_stuck(pipeline):
    pipeline.tell(*RUNNING, Waited(session="main", key="a", ts=at(1), ground="observed"), now=at(900))
    assert (named(pipeline)["state"], texts(pipeline)) == (
        "waiting",
        ["Likely waiting for you (approval needed): bash a"],
    )
    pipeline.tell(Waited(session="main", key="a", ts=at(1), end_ts=at(901), ground="observed"), now=at(1000))
    assert (named(pipeline)["state"], texts(pipeline)) == ("working", [])
    time = named(pipeline.tell(main.result(1001, "a"), now=at(1001)))["runs"][0]["time"]
    assert (time["waiting_ms"], time["tools_ms"]) == (900_000, {"shell": 100_000})


def test_a_call_that_is_recorded_as_running_before_it_asks_counts_from_the_answer(pipeline):
    asked = Waited(session="main", key="a", ts=at(2))
    pipeline.tell(main.prompt(0), replace(main.call(1, "a"), exec_ts=at(2)), asked, now=at(900))
    assert [alert.kind for alert in pipeline.alerts()] == ["waiting"]
    assert texts(pipeline.tell(replace(asked, end_ts=at(901)), now=at(1200))) == []
    assert [alert.kind for alert in pipeline.tell(now=at(1202)).alerts()] == ["stuck"]


def test_a_question_is_never_stuck(pipeline):
    pipeline.tell(main.prompt(0), replace(main.call(1, "a"), exec_ts=at(2), asks_person=True), now=at(900))
    assert [alert.kind for alert in pipeline.alerts()] == ["waiting"]


def test_a_wait_inside_a_subagent_is_a_wait_of_that_subagent_only(pipeline):
    busy = Story("busy")
    spawns = [
        each
        for name in ("child", "busy")
        for each in (main.call(1, name, "Task"), main.spawn(name, child=name))
    ]
    pipeline.tell(
        main.prompt(0), *spawns, busy.prompt(2), busy.call(3, "tests"), child.prompt(2), child.call(20, "a")
    )
    pipeline.tell(main.presence(20.1, "waiting"), now=at(21)).tell(main.presence(200, "busy"), now=at(200))
    pipeline.tell(child.result(201, "a"), busy.result(201, "tests"), now=at(201))
    waiting = [named(pipeline, name)["runs"][0]["time"]["waiting_ms"] for name in ("child", "busy")]
    assert waiting == [179_900, 0]


def test_a_watched_death_keeps_the_runs_length_and_mentions_an_orphan(pipeline):
    pipeline.tell(*RUNNING, observed("busy", pid=42), now=at(2))
    pipeline.tell(Presence(session="main", ts=at(60), state="gone", watched=True), now=at(60))
    (run,) = named(pipeline)["runs"]
    assert (run["status"], run["end_ts"]) == ("interrupted", at(60))
    assert texts(pipeline) == ["The agent died during a call, and left its command running (pid 42): bash a"]
    assert texts(pipeline.tell(main.prompt(70), now=at(70))) == []


@pytest.mark.parametrize(
    "events",
    [
        (main.presence(60, "gone"),),
        (main.presence(5, "idle"), main.presence(60, "gone", watched=True)),
    ],
    ids=["found dead", "left at its prompt"],
)
def test_a_process_that_was_not_seen_at_work_until_it_went_raises_nothing(pipeline, events):
    pipeline.tell(*RUNNING, *events, now=at(60))
    assert (texts(pipeline), named(pipeline)["runs"][0]["end_ts"]) == ([], at(1))


def test_requests_that_fail_for_half_a_minute_are_retrying_until_the_model_speaks(pipeline):
    pipeline.tell(main.prompt(0), failure(1), failure(3), failure(7, attempt=3, cause="429"), now=at(30))
    assert texts(pipeline) == []
    assert texts(pipeline.drain(at(31))) == [
        "Requests to the model have been failing for over 30s (attempt 3): 429"
    ]
    assert texts(pipeline.tell(main.call(40, "a"), now=at(40))) == []


def test_a_long_reply_after_one_failed_request_is_not_retrying(pipeline):
    assert texts(pipeline.tell(main.prompt(0), failure(1, retry_ts=at(2)), now=at(200))) == []


def test_a_session_that_is_unreachable_is_unknown_and_never_stuck(pipeline):
    pipeline.tell(*RUNNING, main.presence(5, "unreachable", waiting_for="The gateway is down"), now=at(900))
    session = named(pipeline)
    assert (session["state"], session["unreachable"], texts(pipeline)) == ("stale", "The gateway is down", [])
    session = named(pipeline.tell(main.presence(901, "unknown"), main.result(6, "a"), now=at(901)))
    assert (session["state"], session["unreachable"]) == ("working", None)


def test_a_loop_ends_once_the_agent_has_moved_on(pipeline):
    tries = [
        each for n in (1, 2, 3) for each in main.whole_call(n, n + 0.5, f"c{n}", status="error", input="make")
    ]
    assert len(texts(pipeline.tell(main.prompt(0), *tries, *main.whole_call(4, 5, "look"), now=at(5)))) == 1
    assert texts(pipeline.tell(main.call(6, "other"), now=at(6))) == []

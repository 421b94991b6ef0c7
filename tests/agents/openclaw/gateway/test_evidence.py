"""What a gateway tells of running work, and what is said when it tells nothing."""

from dataclasses import replace

import pytest

from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.events import Printed
from tests.agents.openclaw.entries import SESSION, T0, asks, call, prompt
from tests.agents.openclaw.gateway.test_frames import Observer
from tests.agents.openclaw.gateway.test_subscription import SEPTEMBER, chat, first_run_is_whole
from tests.agents.openclaw.gateway.watching import BRISK, MAIN, watching
from tests.support.gateway import Gateway, RefusalError, call_event
from tests.support.pipeline import Pipeline, calls_of, fold
from tests.support.server import wait_for


def running(*blocks):
    observer = Observer()
    observer.history(prompt(0), asks(1000, *blocks))
    return observer


def tell(observer, at, stream, phase, **data):
    payload = {"sessionKey": MAIN, "sessionId": SESSION, "runId": "run", "stream": stream, "ts": T0 + at}
    observer.hear({"event": "agent", "payload": payload | {"data": {"phase": phase, **data}}})


def session_at(observer, at):
    (session,) = fold(observer.events, agent="openclaw", now=T0 + at)
    return session


@pytest.mark.parametrize(
    ("block", "call_id"),
    [
        (call("toolu_a"), "toolu_a"),
        (call("toolu_a", "tool_call", id="exec", args={}), "tool_search_code:toolu_a:exec:1"),
    ],
    ids=["direct", "wrapped"],
)
@pytest.mark.parametrize("answer", [("lifecycle", "approval-resolved"), ("tool", "update")])
def test_a_call_waits_for_approval_until_it_is_answered_or_prints(block, call_id, answer):
    observer = running(block)
    tell(observer, 1100, "lifecycle", "waiting-approval", toolCallId=call_id)
    assert session_at(observer, 5000)["state"] == "waiting"
    tell(observer, 9000, *answer, toolCallId=call_id, partialResult="Building")
    session = session_at(observer, 10_000)
    assert (session["state"], calls_of(session)[0]["exec_ts"]) == ("working", T0 + 9000)
    assert [(wait["start_ts"], wait["end_ts"]) for wait in session["runs"][0]["waits"]] == [
        (T0 + 1100, T0 + 9000)
    ]


def test_an_approval_that_comes_before_its_call_is_known_is_held_for_history():
    observer = Observer()
    tell(observer, 1100, "lifecycle", "waiting-approval", toolCallId="call_0")
    observer.history(prompt(0), asks(1000, call("call_0")))
    assert session_at(observer, 5000)["state"] == "waiting"


def test_a_run_that_fails_has_the_gateways_error():
    observer = running(call("a"))
    tell(observer, 2000, "lifecycle", "error", error="No such model")
    assert session_at(observer, 3000)["runs"][0]["error"] == "No such model"


def test_retries_raise_an_alert_with_their_cause(tmp_path):
    observer = Observer()
    observer.history(prompt(0))
    for attempt in (1, 2, 3):
        tell(observer, attempt * 12_000, "run_status", "retrying", retryAttempt=attempt, reason="rate_limit")
    with Pipeline(tmp_path, now=T0 + 45_000) as pipeline:
        (alert,) = pipeline.tell(*observer.events, agent="openclaw").alerts()
    assert (alert.kind, alert.text.endswith("(attempt 3): rate limit")) == ("retrying", True)


def flood(gateway, pipeline):
    gateway.wait_watched()
    gateway.play(until=call_event("toolu_a1", "start"))
    pipeline.call("toolu_a1", "open")
    for line in range(50):
        data = {"phase": "update", "toolCallId": "toolu_a1", "partialResult": f"line {line}"}
        gateway.send("agent", {"sessionKey": MAIN, "stream": "tool", "ts": gateway.now + line, "data": data})


def test_the_last_line_of_a_flood_of_output_is_shown(tmp_path):
    with Gateway(SEPTEMBER) as gateway, watching(gateway, tmp_path) as pipeline:
        flood(gateway, pipeline)

        def last_line():
            pipeline.now += 1000  # a row's progress changes once a second
            return (pipeline.calls()["toolu_a1"]["progress"] or {}).get("last_line")

        wait_for(lambda: last_line() == "line 49")


def test_output_is_reported_once_in_each_interval(tmp_path, monkeypatch):
    reported, put = [], Outbox.put

    def record(outbox, events):
        reported.extend(events := list(events))
        put(outbox, events)

    monkeypatch.setattr(Outbox, "put", record)
    with (
        Gateway(SEPTEMBER) as gateway,
        watching(gateway, tmp_path, timeouts=replace(BRISK, output=3600)) as pipeline,
    ):
        flood(gateway, pipeline)
        gateway.play(until=call_event("toolu_a1", "result"))
        pipeline.call("toolu_a1", "ok")
    assert sum(isinstance(event, Printed) for event in reported) == 1


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("until", "state"), [(call_event("toolu_a1", "start"), "stale"), (chat("final"), "idle")]
)
def test_sessions_are_unreachable_while_their_gateway_is_down(until, state, restarts, tmp_path):
    with Gateway(SEPTEMBER) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        gateway.play(until=until)
        pipeline.call("toolu_a1", "open" if state == "stale" else "ok")
        gateway.refusals["connect"] = RefusalError("UNAVAILABLE", "gateway starting")
        gateway.drop()

        def seen():
            return [(each["state"], each["unreachable"]) for each in pipeline.export()]

        wait_for(lambda: seen() == [(state, "The gateway is unreachable")])
        if state == "stale":
            gateway.play(until=chat("final"))
        if restarts:
            pipeline.ingester.stop()
        gateway.refusals.clear()
        if restarts:
            pipeline.restart()
        wait_for(lambda: seen() == [("idle", None)])
        first_run_is_whole(pipeline)

"""The gateway's frames and history, with no socket, beside what it stored."""

import json
import random
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runfall.agents.openclaw import open_home
from runfall.agents.openclaw.gateway.frames import FrameDecoder
from runfall.agents.openclaw.gateway.history import Fetched, row_key
from runfall.source import Context
from runfall.tail.records import parse
from runfall.testing import mangled_records, seeds, truth_faults
from tests.agents.openclaw.entries import (
    SESSION,
    T0,
    asks,
    call,
    decoded,
    header,
    outline,
    prompt,
    result,
    span,
)
from tests.support.gateway_recording import RELEASES, Recording, truth_of, unpack
from tests.support.pipeline import Pipeline, calls_of, fold

MAIN = "agent:main:main"


class Observer:
    def __init__(self, *, polled=False):
        self.frames, self.events = FrameDecoder({}), []
        self.frames.connected(T0, polled=polled)

    def hear(self, frame):
        self.events += self.frames.decode(frame)

    def read(self, key, answer, now=0):
        conversation = self.frames.conversation(key)
        asked, rows = conversation.snapshot(now), answer["messages"]
        marks, known = [row_key(row) for row in rows], conversation.history
        follows = bool(known) and known.session == answer["sessionId"] and known.last_row in marks
        rows = rows[marks.index(known.last_row) + 1 :] if follows else rows
        for events in conversation.read_history(Fetched(answer, rows, follows, True), asked, {}):
            self.events += events
        self.events += self.frames.replay_tool_events(conversation, answer)

    def tool(self, at, phase, call_id, **data):
        data |= {"phase": phase, "toolCallId": call_id, "name": "exec"}
        payload = {"sessionKey": MAIN, "sessionId": SESSION, "stream": "tool", "ts": T0 + at, "data": data}
        self.hear({"event": "session.tool", "payload": payload})

    def history(self, *entries, now=0):
        rows = [entry["message"] for entry in entries]
        self.read(MAIN, {"sessionId": SESSION, "messages": rows}, T0 + now)

    def spans(self, *stored):
        (session,) = fold(self.events + decoded(header(), *stored), agent="openclaw", now=T0 + 60_000)
        return [span(each) for each in calls_of(session)]


@cache
def stored_events(release):
    with TemporaryDirectory() as home:
        source, events = open_home(unpack(release, Path(home))), []
        source.start(Context(checkpoints={}, reread=False, wake=lambda: None, follow=False))
        source.poll(T0)
        while source.pending() is not None:
            events += source.read().events
        source.close()
    return events


def watched_events(recording, fetches_after):
    observer = Observer(polled=recording.is_february)
    for now, frame in recording.events():
        observer.hear(frame)
        if (key := frame.get("payload", {}).get("sessionKey")) and fetches_after(frame):
            observer.read(key, recording.history(now, {"sessionKey": key, "limit": 1000}), now)
    return observer.events


def shown(batches, now):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=now) as pipeline:
        for batch in batches:
            pipeline.tell(*batch, agent="openclaw")
        sessions = pipeline.export()
        texts = {
            each["id"]: [(row.id, row.role, row.text) for row in pipeline.messages(each["id"])]
            for each in sessions
        }
    return sessions, {
        each["id"]: (outline(each), calls_of(each), each["usage"], texts[each["id"]]) for each in sessions
    }


@cache
def shown_with_storage_first(release):
    recording = Recording(release)
    sessions, summary = shown(
        [stored_events(release), watched_events(recording, lambda _: False)], recording.end_ts
    )
    assert truth_faults(truth_of(release), sessions) == []
    return summary


@pytest.mark.parametrize("release", RELEASES)
@settings(max_examples=len(seeds(quick=3)))
@given(seed=st.integers(0, 2**32))
def test_any_interleaving_of_storage_events_and_history_shows_the_same(release, seed):
    chance, recording = random.Random(seed), Recording(release)
    eagerness = chance.choice([0.02, 0.2, 1])
    feeds = [list(stored_events(release)), watched_events(recording, lambda _: chance.random() < eagerness)]
    batches = []
    while feeds := [feed for feed in feeds if feed]:
        feed, size = chance.choice(feeds), chance.randint(1, 40)
        batches.append(feed[:size])
        del feed[:size]
    assert shown(batches, recording.end_ts)[1] == shown_with_storage_first(release)


@pytest.mark.parametrize("release", RELEASES)
def test_the_history_that_was_really_sent_adds_nothing_to_storage_or_to_its_replay(release):
    recording = Recording(release)
    real, replayed = Observer(), Observer()
    whole = {answer.get("sessionId"): (ts, answer) for ts, answer in recording.answers("messages")}
    for ts, answer in whole.values():
        if answer["messages"] and answer["messages"][0]["role"] == "user":
            key, limit = answer["sessionKey"], len(answer["messages"])
            real.read(key, answer)
            replayed.read(key, recording.history(ts, {"sessionKey": key, "limit": limit}))
    from_real, from_replay = (shown([each.events], recording.end_ts)[1] for each in (real, replayed))
    assert from_real
    assert from_real == from_replay
    batches = [real.events, stored_events(release), watched_events(recording, lambda _: False)]
    assert shown(batches, recording.end_ts)[1] == shown_with_storage_first(release)


def test_a_live_event_with_a_counted_id_waits_for_history_to_tell_its_call():
    stored = [prompt(0), asks(1000, call("call_0")), result(1900, "call_0"), asks(3000, call("call_0"))]
    observer = Observer()
    observer.history(*stored[:3])
    observer.tool(3020, "start", "call_0")
    assert observer.frames.take_requests().history_now == {MAIN}
    observer.history(*stored)
    observer.tool(3500, "result", "call_0")
    assert observer.spans(*stored, result(3900, "call_0")) == [(1000, 1900), (3020, 3500)]


def test_a_live_event_with_a_unique_id_needs_nothing_else():
    observer = Observer()
    observer.tool(1020, "start", "toolu_1")
    observer.tool(1500, "result", "toolu_1")
    assert observer.spans() == observer.spans(prompt(0), asks(1000, call("toolu_1"))) == [(1020, 1500)]


def test_a_run_in_flight_gives_its_missed_starts_but_not_those_inside_a_wrapper():
    def start(call_id):
        return {"stream": "tool", "ts": T0 + 1020, "data": {"phase": "start", "toolCallId": call_id}}

    in_flight = {"events": [start("a"), start("tool_search_code:a:cron:1")]}
    rows = [prompt(0)["message"], asks(1000, call("a", "tool_call", id="cron"))["message"]]
    observer = Observer()
    observer.read(MAIN, {"sessionId": SESSION, "messages": rows, "inFlightRun": in_flight})
    assert observer.spans() == [(1020, None)]


def test_a_run_that_is_tried_again_under_its_id_is_active_again():
    observer, states = Observer(polled=True), []
    for stream, phase in [
        ("lifecycle", "start"),
        ("lifecycle", "error"),
        ("assistant", None),
        ("lifecycle", "start"),
    ]:
        payload = {"sessionKey": MAIN, "runId": "run", "stream": stream, "data": {"phase": phase}}
        observer.hear({"event": "agent", "payload": payload})
        states.append(observer.frames.conversation(MAIN).active)
    assert states == [True, False, False, True]


@pytest.mark.parametrize("shown_before", [[prompt(0)], []], ids=["old session", "new session"])
def test_a_polled_call_begins_at_the_last_poll_that_lacked_it(shown_before):
    slow_reply = asks(9000, call("a"), began=10)
    observer = Observer(polled=True)
    observer.hear({"event": "agent", "payload": {"sessionKey": MAIN, "ts": T0}})
    observer.history(*shown_before, now=8800)
    observer.history(prompt(0), slow_reply, result(9100, "a"), now=9200)
    assert observer.spans() == [(8800, 9100)]
    assert observer.spans(prompt(0), slow_reply) == [(9000, 9100)]


@pytest.mark.parametrize(("polled", "is_gap"), [(False, True), (True, False)])
def test_a_jump_in_seq_is_a_gap_only_where_each_connection_has_its_own(polled, is_gap):
    observer = Observer(polled=polled)
    for seq in (1, 2, 4):
        observer.hear({"event": "tick", "seq": seq})
    assert observer.frames.take_requests().listing is is_gap


@pytest.mark.parametrize("seed", seeds(quick=6))
def test_mangled_frames_and_history_raise_only_value_errors_and_fold(seed):
    recording = Recording(RELEASES[seed % 3])
    observer = Observer(polled=recording.is_february)
    frames = [frame for _, frame in recording.events()] + [
        answer for _, answer in recording.answers("messages")
    ]
    for mangled in mangled_records(frames, seed, rate=1):
        frame = parse(json.dumps(mangled).encode())
        with suppress(ValueError):
            observer.hear(frame)
        observer.events += observer.frames.listed([frame.get("sessionInfo")])[1]
        if isinstance(frame.get("messages"), list):
            observer.read(MAIN, {"sessionId": None, **frame})
    with TemporaryDirectory() as scratch, Pipeline(scratch) as pipeline:
        assert any(calls_of(session) for session in pipeline.tell(*observer.events).export())
        assert [status.problems for status in pipeline.ingester.status().sources] == [[]]

"""Every agent's places follow the order of its records, whatever the clock does."""

import json
from datetime import UTC, datetime
from functools import partial

import pytest

from runfall.agents.claude_code.decoder import TranscriptDecoder as ClaudeCodeDecoder
from runfall.agents.codex.decoder import RolloutDecoder
from runfall.agents.codex.thread import Thread
from runfall.agents.openclaw.decoder import TranscriptDecoder as OpenClawDecoder
from runfall.agents.opencode.decoder import SessionDecoder
from runfall.agents.opencode.records import Info
from runfall.agents.opencode.v2 import from_v2
from runfall.events import CallBegan, CallEnded, Prompted, Said, SessionSeen, Spent, TurnEnded, Undone
from runfall.tail.lines import line_reader
from runfall.tail.reader import Decoder

T0 = 1_800_000_000_000
HOUR = 3_600_000
STORY = [(kind, f"{kind}{turn}") for turn in range(3) for kind in ("prompt", "call", "result", "answer")]
SANE = [T0 + 1000 * nth for nth in range(len(STORY))]


def iso(ts):
    return datetime.fromtimestamp(ts / 1000, UTC).isoformat()


def call_id(name):
    return f"a-unique-id-for-the-call-of-turn-{name[-1]}"


def claude_code(kind, name, ts):
    line = {"uuid": name, "sessionId": "s", "timestamp": iso(ts)}
    reply = {"id": name, "model": f"model{name[-1]}", "usage": {"output_tokens": 1}}
    match kind:
        case "prompt":
            yield {**line, "type": "user", "message": {"content": name}}
        case "call":
            content = [{"type": "tool_use", "id": call_id(name), "name": "Bash"}]
            yield {**line, "type": "assistant", "message": {**reply, "content": content}}
        case "result":
            content = [{"type": "tool_result", "tool_use_id": call_id(name)}]
            yield {**line, "type": "user", "message": {"content": content}}
        case "answer":
            yield {**line, "type": "assistant", "message": {**reply, "content": name}}


def codex(kind, name, ts):
    def line(line_type, **payload):
        return {"timestamp": iso(ts), "type": line_type, "payload": payload}

    match kind:
        case "prompt":
            yield line("event_msg", type="task_started", turn_id=name)
            yield line("turn_context", model=f"model{name[-1]}")
            yield line("event_msg", type="user_message", message=name)
        case "call":
            yield line("response_item", type="function_call", call_id=call_id(name), name="exec_command")
        case "result":
            yield line("response_item", type="function_call_output", call_id=call_id(name), output="")
        case "answer":
            yield line("response_item", type="message", role="assistant", content=name)
            total = {"output_tokens": int(name[-1]) + 1}
            yield line("event_msg", type="token_count", info={"total_token_usage": total})
            yield line("event_msg", type="task_complete")


def openclaw(kind, name, ts):
    reply = {"role": "assistant", "model": f"model{name[-1]}", "usage": {"output": 1}}
    message = {
        "prompt": {"role": "user", "content": name},
        "call": {**reply, "content": [{"type": "toolCall", "id": call_id(name), "name": "exec"}]},
        "result": {"role": "toolResult", "toolCallId": call_id(name)},
        "answer": {**reply, "content": name, "stopReason": "stop"},
    }
    yield {"type": "message", "timestamp": iso(ts), "message": {**message[kind], "timestamp": ts}}


def opencode(kind, name, ts):
    reply = {"model": {"id": f"model{name[-1]}"}, "tokens": {"output": 1}}
    record = {"time": {"created": ts, "completed": ts}}
    match kind:
        case "prompt":
            yield {**record, "type": "user", "text": name}
        case "call":
            tool = {**record, "type": "tool", "id": call_id(name), "state": {"status": "completed"}}
            yield {**record, **reply, "type": "assistant", "content": [tool], "finish": "tool-calls"}
        case "answer":
            text = {"type": "text", "text": name}
            yield {**record, **reply, "type": "assistant", "content": [text], "finish": "stop"}


class OpenCodeDecoder(Decoder):
    session: SessionDecoder

    def decode(self, record):
        return self.session.decode(from_v2(record["type"], record, None, Info(id="s")))


def placeless(kind, name, ts):
    yield {"kind": kind, "id": call_id(name) if kind in ("call", "result") else name, "at": ts}


class PlacelessDecoder(Decoder):
    """Like the example in the guide, it gives no places."""

    def decode(self, record):
        about = {"session": "s", "key": record["id"], "ts": record["at"]}
        model = f"model{record['id'][-1]}"
        match record["kind"]:
            case "prompt":
                yield Prompted(**about, text="")
                yield SessionSeen(session="s", model=model)
            case "call":
                yield CallBegan(**about, name="bash")
            case "result":
                yield CallEnded(**about, status="ok")
            case "finished call":
                yield CallBegan(**{**about, "ts": record["began"]}, name="bash")
                yield CallEnded(**about, status="ok")
            case "answer":
                yield Said(**about, role="assistant", text="")
                yield Spent(**about, model=model)
                yield TurnEnded(**about)
            case "undo":
                yield Undone(session="s", key=record["id"], undone=record["undone"])


AGENTS = {
    claude_code: partial(ClaudeCodeDecoder, file_id="s"),
    codex: lambda: RolloutDecoder(thread=Thread(session="s")),
    openclaw: partial(OpenClawDecoder, session="s"),
    opencode: lambda: OpenCodeDecoder(session=SessionDecoder(session="s")),
    placeless: PlacelessDecoder,
}
each_agent = pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.__name__)


def records_of(agent, times):
    return [record for step, ts in zip(STORY, times, strict=True) for record in agent(*step, ts)]


def read(path, agent, records):
    """Appends the records one by one, and restores the reader for each."""
    events, saved = [], None
    for record in records:
        with path.open("a") as file:
            print(json.dumps(record), file=file)
        reader = line_reader(path, AGENTS[agent])
        if saved:
            reader.restore(saved)
        piece = reader.read(T0)
        assert not piece.problems
        events, saved = [*events, *piece.events], piece.saved
    return events


def work_in(events):
    return [event for event in events if isinstance(event, Prompted | CallBegan | Said | TurnEnded)]


def clocks():
    for at in range(1, len(STORY)):
        for back in (2500, HOUR):
            yield pytest.param([ts - back * (nth >= at) for nth, ts in enumerate(SANE)], id=f"{at}-{back}")
        yield pytest.param([ts + HOUR * (nth == at) for nth, ts in enumerate(SANE)], id=f"{at}-future")


@each_agent
@pytest.mark.parametrize("times", list(clocks()))
def test_prompts_calls_replies_and_ends_keep_their_order_and_their_times(tmp_path, agent, times):
    work = work_in(read(tmp_path / "s.jsonl", agent, records_of(agent, times)))
    assert [type(event) for event in work] == [Prompted, CallBegan, Said, TurnEnded] * 3
    assert {event.ts for event in work} == set(times) - set(times[2::4])
    for turn in range(3):
        prompt, call, reply, end, *later = (event.position for event in work[4 * turn :])
        assert prompt < min(call, reply)
        assert max(call, reply) <= end < min(later, default=end + 1)
        # Without places from its decoder, a short step back cannot be told from a late line.
        assert call < reply or (agent is placeless and times[4 * turn + 3] > times[4 * turn + 1] - 2500)


@pytest.mark.parametrize("agent", [claude_code, codex, openclaw, placeless])
@pytest.mark.parametrize("back", [0, HOUR])
def test_history_that_is_written_again_keeps_its_places(tmp_path, agent, back):
    records = records_of(agent, [ts - back * (nth >= 4) for nth, ts in enumerate(SANE)])
    once = work_in(read(tmp_path / "once", agent, records))
    *twice, last = work_in(
        read(tmp_path / "twice", agent, [*records, *records, *agent("prompt", "p9", T0 + 1)])
    )
    assert {(type(e), e.key, e.position) for e in twice} == {(type(e), e.key, e.position) for e in once}
    assert last.position > once[-1].position


@each_agent
def test_later_facts_have_higher_places_within_a_file_and_across_files(tmp_path, agent):
    old = read(tmp_path / "old", agent, records_of(agent, [ts - 5000 * (ts > T0 + 3000) for ts in SANE]))
    new = read(tmp_path / "new", agent, records_of(agent, [ts + HOUR for ts in SANE]))
    places = [event.place for event in old + new if isinstance(event, SessionSeen) and event.model]
    assert len(places) >= 6
    assert places == sorted(set(places))


@each_agent
def test_a_request_names_its_model(tmp_path, agent):
    events = read(tmp_path / "s.jsonl", agent, records_of(agent, SANE))
    assert {event.model for event in events if isinstance(event, Spent)} == {"model0", "model1", "model2"}


def test_with_a_sane_clock_a_decoder_without_places_gets_those_of_its_times(tmp_path):
    records = [
        {"kind": "prompt", "id": "p", "at": T0},
        {"kind": "call", "id": "same-ms", "at": T0},
        {"kind": "call", "id": "a", "at": T0 + 60_000},
        {"kind": "call", "id": "late", "at": T0 + 55_000},
        {"kind": "finished call", "id": "long", "began": T0 + 1000, "at": T0 + 61_000},
        {"kind": "answer", "id": "r", "at": T0 + 62_000},
        {"kind": "prompt", "id": "q", "at": T0 + 62_000},
    ]
    work = work_in(read(tmp_path / "s.jsonl", placeless, records))
    assert [event.position for event in work] == [event.ts * 1000 for event in work]


def test_an_undo_and_its_reversal_keep_their_order_though_they_have_no_time(tmp_path):
    records = [{"kind": "undo", "id": "p", "at": None, "undone": undone} for undone in (True, False)]
    undone, redone = read(tmp_path / "s.jsonl", placeless, records)
    assert undone.place < redone.place


@pytest.mark.parametrize("ts", [None, "noon", -1, 2**60, 1.5])
def test_an_event_with_an_invalid_time_moves_no_other(tmp_path, ts):
    records = [{"kind": "call", "id": "bad", "at": ts}, {"kind": "call", "id": "good", "at": T0}]
    assert [event.place for event in read(tmp_path / "s.jsonl", placeless, records)] == [None, T0 * 1000]

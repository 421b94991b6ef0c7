"""What is told of a run while it goes on: output, failed requests, questions, and how it ends."""

import json
from datetime import UTC, datetime

import pytest

from runfall.clock import wall_clock
from tests.agents.opencode.stores import T0, DatabaseWriter, calls_in, runs_of, tool, unpack, watching
from tests.support.pipeline import export_of

AT = wall_clock() - T0 + 3_600_000  # later than any store of this test run, as history raises few alerts


@pytest.fixture
def version():
    return "1.19.5"


@pytest.fixture
def writer(tmp_path, version):
    writer = DatabaseWriter(tmp_path / "home", version)
    yield writer
    writer.close()


@pytest.fixture
def pipeline(tmp_path, writer):
    with watching(tmp_path, writer.home) as pipeline:
        yield pipeline


def alerts(pipeline, at):
    return [alert.text for alert in pipeline.drain(T0 + AT + at).drain().alerts() if alert.end_ts is None]


def log_failure(writer, at, small="false"):
    moment = datetime.fromtimestamp((T0 + AT + at) / 1000, UTC).isoformat(timespec="milliseconds")
    (writer.home / "log").mkdir(exist_ok=True)
    with (writer.home / "log/opencode.log").open("ab") as log:
        log.write(b"\xff not a line of the log\n")
        log.write(
            f'timestamp={moment} level=ERROR run=6f5e message="stream error" session.id=s small={small}'
            ' error.error="AI_APICallError: Too \\"many\\" session.id=other"\n'.encode()
        )


def overflow(writer, **summary):
    writer.prompt("s", AT, "Read all")
    writer.step("s", AT + 1, end=AT + 2)
    writer.prompt("s", AT + 3, "", type="compaction", auto=True, overflow=True)
    writer.step("s", AT + 4, {"type": "text", "text": "So far."}, summary=True, **summary)


def test_a_running_command_shows_its_output_as_of_its_last_write(writer, pipeline):
    writer.prompt("s", -10, "Go")
    for at, output in enumerate(("one\n", "one\ntwo\n"), 1):
        writer.step("s", -9, tool("make", start=-8, metadata={"output": output}))
        (written_ts,) = writer.db.execute("SELECT time_updated FROM part WHERE data LIKE '%make%'").fetchone()
        progress = calls_in(pipeline.drain(T0 + 2000 * at).export())["make"]["progress"]
        assert (progress["last_line"], progress["output_ts"]) == (output.split()[-1], written_ts)


def test_failures_in_the_log_are_retrying_until_the_same_step_gets_its_reply(writer, pipeline):
    writer.prompt("s", AT, "Go")
    writer.step("s", AT + 1)
    for at in (10, 2000, 6000):
        log_failure(writer, at, small="true")
    assert alerts(pipeline, 31_000) == []

    for at in (32_000, 34_000, 38_000):
        log_failure(writer, at)
    (text,) = alerts(pipeline.restart(), 63_000)
    assert text.endswith('(attempt 3): Too "many" session.id=other')
    assert pipeline.status()[0].detail == "1 session."

    writer.step("s", AT + 1, tool("make", start=AT + 64_000))
    assert alerts(pipeline, 65_000) == []


@pytest.mark.parametrize("kind", ["text", "reasoning"])
def test_retrying_ends_as_a_reply_begins_and_returns_if_that_fails_too(writer, pipeline, kind):
    writer.prompt("s", AT, "Go")
    writer.step("s", AT + 1)
    for at in (10, 2000, 6000):
        log_failure(writer, at)
    assert len(alerts(pipeline, 31_000)) == 1

    writer.step("s", AT + 1, {"type": kind, "text": "", "time": {"start": T0 + AT + 32_000}})
    assert alerts(pipeline, 33_000) == []
    assert alerts(pipeline.restart(), 34_000) == []

    for at in (40_000, 42_000, 46_000):
        log_failure(writer, at)
    assert len(alerts(pipeline, 71_000)) == 1


@pytest.mark.parametrize("version", ["2.2.5"])
def test_a_step_that_is_to_be_retried_is_retrying_until_it_is_rewritten(writer, pipeline):
    writer.session("s", at=AT)
    writer.message_v2("s", AT, "user", text="Go")
    retry = {"attempt": 5, "at": T0 + AT + 40_000, "error": {"message": "Rate limit reached"}}
    writer.message_v2("s", AT + 10, "assistant", seq=AT + 1, content=[], retry=retry)
    (text,) = alerts(pipeline, 31_000)
    assert text.endswith("(attempt 4): Rate limit reached")

    writer.message_v2("s", AT + 40_000, "assistant", seq=AT + 1, content=[{"type": "text", "text": "Well"}])
    assert alerts(pipeline, 41_000) == []

    writer.message_v2("s", AT + 42_000, "idle", outcome="failed", error={"message": "Bad key"})
    assert alerts(pipeline, 43_000) == ["Failed: Bad key"]


@pytest.mark.parametrize("version", ["2.2.5"])
@pytest.mark.parametrize(("exit_code", "status"), [(0, "ok"), (2, "error")])
def test_background_work_ends_while_its_notice_is_still_queued(writer, pipeline, exit_code, status):
    state = {"status": "completed", "input": {}, "metadata": {"status": "running", "shellID": "sh"}}
    times = {"created": T0 + AT + 2, "completed": T0 + AT + 3}
    call = {"type": "tool", "id": "make", "name": "shell", "state": state, "time": times}
    writer.session("s", at=AT)
    writer.message_v2("s", AT, "user", text="Go")
    writer.message_v2("s", AT + 1, "assistant", content=[call])
    assert calls_in(pipeline.drain(T0 + AT + 10).export())["make"]["background"]["status"] == "open"

    notice = {"text": "Done", "metadata": {"shellID": "sh", "state": "completed", "exit": exit_code}}
    queued = {"id": "n", "session_id": "s", "type": "synthetic", "delivery": "steer", "enqueued_seq": 1}
    writer.put("session_inbox", {**queued, "payload": json.dumps(notice), "time_created": T0 + AT + 500})
    writer.count("s")
    background = calls_in(pipeline.drain(T0 + AT + 1000).export())["make"]["background"]
    assert (background["status"], background["end_ts"]) == (status, T0 + AT + 500)


def test_the_alert_asks_the_question(writer, pipeline):
    writer.prompt("s", AT, "Go")
    questions = {"questions": [{"header": "Paint", "question": "Which colour?"}]}
    writer.step("s", AT + 1, tool("ask", name="question", start=AT + 2, input=questions))
    (text,) = alerts(pipeline, 100)
    assert "Which colour?" in text


def test_a_recorded_overflow_is_one_run_which_ends_with_its_error(tmp_path):
    _, run = runs_of(export_of("opencode", unpack("1.19.5-overflow", tmp_path)))
    calls = [call["native_id"] for call in run["tool_calls"]]
    assert (run["user_prompt"], calls, run["error"]) == ("Check", ["p", "q"], "Bad key")


def test_an_overflow_does_not_end_the_run_but_a_failed_compaction_does(writer, pipeline):
    overflow(writer)
    assert alerts(pipeline, 20_000) == []

    overflow(writer, end=AT + 21_000, error={"name": "APIError", "data": {"message": "Too large"}})
    assert alerts(pipeline, 22_000) == ["Failed: Too large"]


@pytest.mark.parametrize("resumed_by", [{}, {"synthetic": True}])
def test_only_the_copy_of_the_prompt_is_left_out_after_an_overflow(writer, resumed_by):
    overflow(writer, end=AT + 100, finish="stop")
    writer.prompt("s", AT + 50, "Typed meanwhile")
    writer.prompt("s", AT + 101, "Read all", **resumed_by)
    writer.turn("s", AT + 200, "Read all")
    prompts = [run["user_prompt"] for run in runs_of(export_of("opencode", writer.home))]
    assert prompts == ["Read all", "Typed meanwhile", "Read all"]


def test_what_is_unknown_counts_once_however_often_its_message_is_read(writer, pipeline):
    writer.prompt("s", 0, "<new-tag>Go</new-tag>")
    for parts in (1, 1, 2):
        writer.step("s", 1, *[{"type": "hologram"}] * parts)
        (status,) = pipeline.restart().drain().status()
    found = [(each.release, each.name, each.count) for each in status.unknown]
    assert (status.state, found) == ("ok", [("1.19.5", "hologram", 2), ("1.19.5", "new-tag", 1)])

"""Lines of kinds that the recordings do not hold."""

import pytest

from runfall.tail.records import MAX_RECORD_BYTES
from tests.agents.claude_code.lines import (
    IMAGE,
    SESSION,
    START,
    call,
    reply,
    result,
    runs_of,
    transcript,
    user,
)
from tests.agents.claude_code.recordings import AGENT, all_calls, write
from tests.support.pipeline import Pipeline, export_of


@pytest.fixture
def read(tmp_path):
    def read(*lines, name=SESSION):
        write(tmp_path, {f"projects/-shop/{name}.jsonl": b"".join(transcript(*lines))})
        return export_of(AGENT, tmp_path, now=START + 600_000)

    return read


@pytest.mark.parametrize(
    ("line", "prompt"),
    [
        (user("<div> is misaligned"), "<div> is misaligned"),
        (user("<ide_selection>x</ide_selection>\n<system-reminder>y</system-reminder>Fix it"), "Fix it"),
        (
            user("<task-notification> means what?", origin={"kind": "human"}),
            "<task-notification> means what?",
        ),
        (user("<command-name>/review</command-name><command-args>12</command-args>"), "/review 12"),
        (user("Fix it\n\n<system-reminder>y</system-reminder>"), "Fix it"),
        (user([IMAGE]), "[image: image/png, 4 bytes]"),
        (user([IMAGE, {"type": "text", "text": "Like this"}]), "Like this"),
    ],
)
def test_a_prompt_is_what_was_typed(read, line, prompt):
    assert runs_of(read(line, reply()), "trigger", "user_prompt", "start_ts") == [("prompt", prompt, START)]


def test_a_reply_to_shell_input_is_a_wake_and_a_reply_to_a_hook_is_not(read):
    sessions = read(
        *(user("Go"), reply(), user("Stop hook feedback: not yet", isMeta=True), reply()),
        *(user("<bash-input>ls</bash-input>"), user("<bash-stdout>a</bash-stdout>"), reply()),
    )
    assert runs_of(sessions, "trigger", "start_ts") == [("prompt", START), ("wake", START + 4000)]


def test_a_rewind_undoes_every_prompt_since_the_line_it_goes_back_to(read):
    turns = [line for prompt in "abc" for line in (user(prompt), reply())]
    sessions = read(*turns, user("d", parentUuid="u1"), reply())
    assert runs_of(sessions, "user_prompt", "undone") == [
        ("a", False),
        ("b", True),
        ("c", True),
        ("d", False),
    ]


def test_a_fatal_api_error_fails_the_run_and_filler_does_not_mend_it(read):
    filler = {"type": "assistant", "message": {"model": "<synthetic>", "content": "No response requested."}}
    sessions = read(user("Go"), reply("API Error: 500", "stop_sequence", isApiErrorMessage=True), filler)
    assert (runs_of(sessions, "status"), sessions[0]["model"]) == ([("error",)], None)


@pytest.mark.parametrize(
    ("text", "fields", "status"),
    [
        ("Exit code 1\n[Request interrupted by user for tool use]", {}, "error"),
        ("MCP error -32001: AbortError: The operation was aborted.", {}, "interrupted"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}, "interrupted"),
        ("Stopped", {"toolDenialKind": "interrupted"}, "interrupted"),
        ("This command requires approval", {}, "denied"),
        ("Permission to use Bash with command rm has been denied.", {}, "denied"),
        ("Permission to use sudo is needed", {"permissionDecision": {"decision": "accept"}}, "error"),
    ],
)
def test_an_error_result_is_a_failure_a_denial_or_an_interruption(read, text, fields, status):
    (row,) = all_calls(read(user("Go"), call("c"), result("c", text, failed=True, **fields)))
    assert row["status"] == status


def test_the_placeholder_that_a_resume_writes_gives_no_end(read):
    (row,) = all_calls(read(user("Go"), call("c"), result("c", "", True, toolCallEnded="end_unknown")))
    assert (row["status"], row["end_ts"]) == ("interrupted", None)


@pytest.mark.parametrize(
    ("details", "status"),
    [
        ({"message": "Successfully stopped task: b1 (make)", "task_id": "b1"}, "interrupted"),
        ({"message": "Successfully killed shell: b1 (make)", "shell_id": "b1"}, "interrupted"),
        ({"shellId": "b1", "status": "failed"}, "error"),
        ({"task": {"task_id": "b1", "status": "completed"}}, "ok"),
    ],
)
def test_a_background_shell_ends_when_it_is_stopped_or_found_finished(read, details, status):
    launch = (call("c"), result("c", toolUseResult={"backgroundTaskId": "b1"}))
    sessions = read(user("Go"), *launch, call("d", "Look"), result("d", toolUseResult=details), reply())
    assert all_calls(sessions)[0]["background"] == {
        "status": status,
        "end_ts": START + 4000,
        "exit_code": None,
    }


@pytest.mark.parametrize("tokens", [16, 16.0, "16"], ids=repr)
def test_tokens_count_however_the_number_was_saved(read, tokens):
    line = reply()
    line["message"]["usage"] = {"output_tokens": tokens}
    assert read(user("Go"), line)[0]["usage"]["output_tokens"] == 16


def test_a_title_of_the_persons_beats_a_later_one_of_the_models(read):
    titles = [{"type": "ai-title", "aiTitle": "Guess"}, {"type": "custom-title", "customTitle": "Mine"}]
    assert read(user("Go"), titles[0])[0]["title"] == "Guess"
    assert read(user("Go"), *titles, titles[0])[0]["title"] == "Mine"


def test_inline_subagents_that_interleave_are_kept_apart(read):
    def inside(line, parent):
        return {**line, "isSidechain": True, "parentUuid": parent}

    lines = [
        inside(user("A"), None),
        inside(user("B"), None),
        inside(call("a"), "u1"),
        inside(call("b"), "u2"),
    ]
    children = [session for session in read(user("Go"), *lines) if session["parent_session_id"]]
    assert {each["title"]: [c["native_id"] for c in all_calls([each])] for each in children} == {
        "A": ["a"],
        "B": ["b"],
    }


def test_a_subagent_with_no_prompt_is_a_warm_up_until_it_makes_a_call(read):
    assert read(reply("Ready.", None), name="agent-1a2b3c4") == []
    (session,) = read(reply("Ready.", None), call("c"), name="agent-1a2b3c4")
    assert (session["native_id"], session["start_ts"]) == ("1a2b3c4", START)


def test_short_subagent_ids_of_two_sessions_do_not_collide(read):
    read(user("A"), name="agent-1a2b3c4")
    assert len(read(user("B", sessionId="other"), name="../-other/agent-1a2b3c4")) == 2


def test_an_oversized_result_still_closes_its_call(tmp_path):
    lines = transcript(user("Go"), call("c"), result("c", "x" * MAX_RECORD_BYTES, failed=True), call("d"))
    home = write(tmp_path / "home", {f"{SESSION}.jsonl": b"".join(lines)})
    with Pipeline.of(tmp_path / "data", AGENT, home, now=START + 9000) as pipeline:
        calls = all_calls(pipeline.drain().export())
        assert pipeline.status()[0].skipped == 1
    assert [(each["status"], each["end_ts"]) for each in calls] == [("error", START + 2000), ("open", None)]


def test_a_tool_id_that_is_used_again_is_another_call_but_a_line_that_is_written_again_is_not(read):
    def look(path):
        return {"type": "tool_use", "id": "call_0", "name": "Read", "input": {"file_path": path}}

    first = reply([look("a")], "tool_use", uuid="first"), result("call_0", "A")
    both = reply([look("b"), look("c")], "tool_use"), result("call_0", "B"), result("call_0", "C")
    last = reply([look("a")], "tool_use", uuid="last")
    calls = read(user("Look"), *first, *both, *first, last)[0]["runs"][0]["tool_calls"]
    assert [(each["native_id"], each["summary"], each["result"]) for each in calls] == [
        ("call_0", "a", "A"),
        ("call_0", "b", "B"),
        ("call_0", "c", "C"),
        ("call_0", "a", None),
    ]


def test_a_fork_is_its_own_session_whatever_its_id_looks_like(read):
    copied = user("One"), reply()
    read(*copied)
    sessions = read(*copied, user("Two", sessionId="fork"), reply(sessionId="fork"), name="fork")
    prompts = {each["native_id"]: [run["user_prompt"] for run in each["runs"]] for each in sessions}
    assert prompts == {SESSION: ["One"], "fork": ["Two"]}


def test_lines_without_ids_are_no_copies_of_another_sessions(read):
    for name in ("one", "other"):
        sessions = read(user("Go", uuid=None, sessionId=name), reply(uuid=None, sessionId=name), name=name)
    assert [each["run_count"] for each in sessions] == [1, 1]


@pytest.mark.parametrize(
    ("releases", "records"),
    [(["2.0.77"], False), (["2.1.358"], True), (["2.1.50", "2.2.0"], True), (["nightly"], True)],
)
def test_whether_waits_are_recorded_goes_by_the_latest_release(read, releases, records):
    assert read(*(user("Go", version=release) for release in releases))[0]["records_waiting"] is records


@pytest.mark.parametrize(
    ("release", "text", "status"),
    [
        ("2.0.5", "Hold on, we should add the lock file", "denied"),
        ("2.0.5", "fatal: please tell me who you are", "error"),
        ("2.0.5", "No tests found", "error"),
        ("2.0.5", "1 failed\nwe expected 2", "error"),
        ("2.1.358", "Hold on, we should add the lock file", "error"),
    ],
)
def test_an_old_release_gives_a_refusal_as_what_the_person_typed(read, release, text, status):
    sessions = read(user("Go"), call("a"), result("a", text, failed=True, version=release))
    assert sessions[0]["runs"][0]["tool_calls"][0]["status"] == status

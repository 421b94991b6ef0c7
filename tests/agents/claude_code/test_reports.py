"""What lines say of retries, errors, background work, server-side tools and the to-do list."""

import pytest

from tests.agents.claude_code.lines import SESSION, START, call, reply, result, runs_of, transcript, user
from tests.agents.claude_code.recordings import AGENT, all_calls, write
from tests.support.pipeline import Pipeline

OUTPUT = f"/tmp/claude-1000/-shop/{SESSION}/tasks/b7.output"
NOTHING = {"type": "mode"}  # lets a second pass


@pytest.fixture
def read(tmp_path):
    opened = []

    def read(*lines):
        write(tmp_path / "home", {f"projects/-shop/{SESSION}.jsonl": b"".join(transcript(*lines))})
        opened.append(Pipeline.of(tmp_path / "data", AGENT, tmp_path / "home", now=START))
        return opened[0].drain(START + 1000 * len(lines) + 15_000)

    yield read
    opened[0].close()


def request(digest):
    return {"type": "api-request", "requestDigest": digest}


def alerts(pipeline):
    return [(alert.kind, alert.text) for alert in pipeline.alerts()]


def notices(pipeline):
    messages = pipeline.messages(pipeline.export()[0]["id"])
    return [(each.notice, each.text) for each in messages if each.role == "system"]


def test_a_request_that_is_sent_again_has_failed(read):
    pipeline = read(user("Go"), *[request("same")] * 5, *[NOTHING] * 20)
    assert alerts(pipeline) == [
        ("retrying", "Requests to the model have been failing for over 30s (attempt 4)")
    ]


def test_new_requests_whose_replies_are_written_late_have_not_failed(read):
    assert alerts(read(user("Go"), *map(request, "abcde"), *[NOTHING] * 20)) == []


def test_a_reply_ends_the_retries(read):
    assert alerts(read(user("Go"), *[request("same")] * 5, call("a"), *[NOTHING] * 20)) == []


def test_a_recorded_error_gives_the_cause_and_counts_once(read):
    error = {"status": 529, "error": {"error": {"message": "Overloaded"}}}
    tries = [
        (request("same"), {"type": "system", "subtype": "api_error", "error": error, "retryAttempt": nth})
        for nth in (1, 2, 3)
    ]
    ((_, text),) = alerts(read(user("Go"), *sum(tries, ()), request("same"), *[NOTHING] * 20))
    assert text.endswith("(attempt 3): API error 529: Overloaded")


def test_a_fatal_error_fails_the_run_and_is_marked(read):
    pipeline = read(user("Go"), reply("API Error: 429", "stop_sequence", isApiErrorMessage=True))
    assert runs_of(pipeline.export(), "status", "error") == [("error", "API Error: 429")]
    assert alerts(pipeline) == [("failed", "Failed: API Error: 429")]
    assert notices(pipeline) == [("error", "API Error: 429")]


def test_the_persons_own_command_is_told_from_injected_text(read):
    shell = user("<bash-input>ls</bash-input>"), user("<bash-stdout>a</bash-stdout>")
    pipeline = read(user("Go"), user("Mind the gap", isMeta=True), reply(), *shell)
    assert notices(pipeline) == [(None, "Mind the gap"), ("command", "! ls"), ("output", "a")]


@pytest.mark.parametrize(
    ("prompt", "kinds"),
    [("Test it", ["finished"]), ('<teammate-message teammate_id="team-lead">Test it</teammate-message>', [])],
)
def test_nobody_waits_for_a_run_that_another_agent_prompted(read, prompt, kinds):
    pipeline = read(user(prompt), reply())
    assert runs_of(pipeline.export(), "user_prompt") == [("Test it",)]
    assert [kind for kind, _ in alerts(pipeline)] == kinds


def test_a_command_that_is_moved_to_the_background_gets_its_end_and_exit_code(read):
    notification = (
        "<task-notification>\n<task-id>b7</task-id>\n<status>failed</status>\n"
        '<summary>Background command "exit code 9" failed with exit code 3</summary>\n</task-notification>'
    )
    moved = result("a", toolUseResult={"backgroundTaskId": "b7", "timedOutAfterMs": 1000})
    (command,) = all_calls(read(user("Go"), call("a"), moved, reply(), user(notification)).export())
    assert command["start_ts"] == START + 1000
    assert command["background"] == {"status": "error", "end_ts": START + 4000, "exit_code": 3}


@pytest.mark.parametrize(
    ("name", "arguments", "polls"),
    [
        ("BashOutput", {"bash_id": "b7"}, True),
        ("TaskOutput", {"task_id": "b7"}, True),
        ("Read", {"file_path": OUTPUT}, True),
        ("Bash", {"command": f"sleep 30 && tail -5 {OUTPUT}"}, True),
        ("Bash", {"command": f"cat {OUTPUT} && make"}, False),
        ("Read", {"file_path": "notes.output"}, False),
    ],
)
def test_a_call_that_only_reads_background_output_polls_its_command(read, name, arguments, polls):
    launch = call("a"), result("a", toolUseResult={"backgroundTaskId": "b7"})
    command, reader = all_calls(read(user("Go"), *launch, call("b", name, arguments)).export())
    assert reader["polls_call_id"] == (command["id"] if polls else None)


@pytest.mark.parametrize(
    ("content", "status", "text"),
    [
        ({"type": "advisor_result", "text": "Index it."}, "ok", "Index it."),
        (
            {"type": "advisor_redacted_result", "encrypted_content": "a1"},
            "ok",
            "[The provider encrypted this result.]",
        ),
        ([{"type": "web_search_result", "title": "T", "url": "u", "encrypted_content": "a1"}], "ok", "T\nu"),
        ({"type": "web_search_tool_result_error", "error_code": "unavailable"}, "error", "unavailable"),
        ({"stdout": "a", "stderr": "b", "return_code": 2}, "error", "ab"),
    ],
)
def test_a_server_side_tool_is_a_call_and_no_part_of_the_reply(read, content, status, text):
    used = {"type": "server_tool_use", "id": "s", "name": "advisor", "input": {}}
    answered = {"type": "advisor_tool_result", "tool_use_id": "s", "content": content}
    pipeline = read(user("Go"), reply([used]), reply([answered]), reply())
    (session,) = pipeline.export()
    assert [(each["status"], each["result"]) for each in all_calls([session])] == [(status, text)]
    assert [each.text for each in pipeline.messages(session["id"]) if each.role == "assistant"] == ["Done."]


def test_an_advisors_tokens_count(read):
    done = reply()
    advice = {"type": "advisor_message", "output_tokens": 2500}
    done["message"]["usage"] = {"output_tokens": 200, "iterations": [{"output_tokens": 200}, advice]}
    assert read(user("Go"), done).export()[0]["usage"]["output_tokens"] == 2700


def test_each_write_of_the_to_do_list_says_what_changed(read):
    states = [("in_progress", "pending"), ("completed", "in_progress"), ("completed", "completed")]
    writes = [
        call(
            add + fill,
            "TodoWrite",
            {"todos": [{"content": "Add", "status": add}, {"content": "Fill", "status": fill}]},
        )
        for add, fill in states
    ]
    assert [each["summary"] for each in all_calls(read(user("Go"), *writes).export())] == [
        "Add (0 of 2 done)",
        "Fill (1 of 2 done); completed: Add",
        "2 of 2 done; completed: Fill",
    ]


@pytest.mark.parametrize(("origin", "run"), [("human", ("prompt", "/aim high")), (None, ("wake", ""))])
def test_a_local_command_is_a_prompt_if_its_output_begins_the_turn(read, origin, run):
    command = user("<command-name>/aim</command-name><command-args>high</command-args>")
    output = user("<local-command-stdout>Set</local-command-stdout>", turnOrigin=origin)
    assert runs_of(read(command, output, reply()).export(), "trigger", "user_prompt") == [run]


def test_a_rewind_to_the_first_prompt_undoes_every_run(read):
    lines = user("a", parentUuid=None), reply(), user("b"), reply(), user("c", parentUuid=None), reply()
    assert runs_of(read(*lines).export(), "undone") == [(True,), (True,), (False,)]


def test_what_a_new_release_adds_is_counted(read):
    pipeline = read(
        user("<new-tag>Go</new-tag>", version="3.0.0"),
        {"type": "novel"},
        {"type": "system", "subtype": "novel"},
        NOTHING,
        reply([{"type": "hologram"}]),
    )
    (status,) = pipeline.status()
    assert status.state == "ok"
    assert sorted((each.release, each.kind, each.name) for each in status.unknown) == [
        ("3.0.0", "block", "hologram"),
        ("3.0.0", "record", "novel"),
        ("3.0.0", "record", "system/novel"),
        ("3.0.0", "wrapper", "new-tag"),
    ]


def test_a_cowork_folder_gives_each_session_once(tmp_path):
    task = f"local-agent-mode-sessions/{SESSION}/{SESSION}/local_{SESSION}"
    data = b"".join(transcript(user("Go"), reply()))
    write(
        tmp_path / "home",
        {
            f"{task}/.claude/projects/-a/{SESSION}.jsonl": data,
            f"{task}/audit.jsonl": data.replace(b'"u0', b'"x0'),
        },
    )
    with Pipeline.of(tmp_path / "data", AGENT, tmp_path / "home", now=START) as pipeline:
        assert [each["run_count"] for each in pipeline.drain().export()] == [1]
        assert [(each.state, each.skipped) for each in pipeline.status()] == [("ok", 0)]

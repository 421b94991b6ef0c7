"""Records that the recordings do not hold."""

import pytest

from tests.agents.opencode.stores import T0, calls_in, message_id, runs_of, texts_of, tool

TIMED_OUT = "<shell_metadata>\nshell tool terminated command after exceeding timeout 10 ms\n</shell_metadata>"
FEEDBACK = "The user rejected permission to use this specific tool call with the following feedback: no"


def call_v2(call_id, status, *, name="shell", ran=20, end=None, input=None, **state):
    time = {"created": T0 + 15, "ran": T0 + ran} | ({"completed": T0 + end} if end else {})
    state = {"status": status, "input": input or {"command": "make"}, **state}
    return {"type": "tool", "id": call_id, "name": name, "state": state, "time": time}


def test_each_way_that_a_call_of_1x_can_end(v1, look):
    endings = {
        "timeout": ("error", "completed", {"metadata": {"exit": None}, "output": TIMED_OUT}),
        "resaved": ("error", "completed", {"metadata": {"exit": 3.0}}),
        "quoting": ("ok", "completed", {"metadata": {"exit": 0}, "output": "Tool execution aborted"}),
        "failing": ("error", "error", {"error": "grep found 'The user rejected permission'"}),
        "feedback": ("denied", "error", {"error": FEEDBACK}),
        "dismissed": ("denied", "error", {"error": "The user dismissed this question"}),
        "cancelled": ("interrupted", "error", {"error": "Task cancelled"}),
        "cut off": ("interrupted", "error", {"error": "Stopped", "metadata": {"interrupted": True}}),
    }
    v1.prompt("ses_a", 0, "Try")
    v1.step(
        "ses_a",
        10,
        *(tool(name, state, start=20, end=30, **more) for name, (_, state, more) in endings.items()),
    )
    statuses = {name: call["status"] for name, call in calls_in(look()).items()}
    assert statuses == {name: status for name, (status, _, _) in endings.items()}


def test_a_subagents_report_comes_without_its_envelope(v1, look):
    report = "Three files.\n\nAll small."
    outputs = {
        "1.2": f"task_id: ses_b (for resuming)\n\n<task_result>\n{report}\n</task_result>",
        "1.19": f'<task id="ses_b" state="completed">\n<task_result>\n{report}\n</task_result>\n</task>',
        "2.2": f'<subagent sessionID="ses_b" state="completed">\n{report}\n</subagent>',
        "bare": report,
    }
    v1.prompt("ses_a", 0, "Delegate")
    parts = (
        tool(id, "completed", name="task", start=20, end=30, output=text) for id, text in outputs.items()
    )
    v1.step("ses_a", 10, *parts)
    assert [call["result"] for call in calls_in(look()).values()] == [report] * len(outputs)


def test_a_refusal_with_feedback_does_not_end_the_run(v1, look):
    v1.prompt("ses_a", 0, "Try")
    v1.step("ses_a", 10, tool("a", "error", start=20, end=30, error=FEEDBACK), end=40, finish="tool-calls")
    assert runs_of(look())[0]["status"] == "open"


def test_a_question_waits_for_the_person(v1, look):
    v1.prompt("ses_a", 0, "Plan")
    v1.step("ses_a", 10, tool("q", name="question", start=20, input={"questions": [{"question": "Which?"}]}))
    assert look()[0]["state"] == "waiting"


def test_a_failed_request_fails_its_run_and_says_why(v1, pipeline, look):
    v1.prompt("ses_a", 0, "Try")
    v1.step("ses_a", 10, end=20, error={"name": "APIError", "data": {"message": "Overloaded"}})
    (session,) = look()
    assert session["runs"][0]["status"] == "error"
    assert texts_of(pipeline, session)[-1] == ("system", "Overloaded")


def test_an_odd_cost_does_not_lose_the_tokens(v1, look):
    v1.prompt("ses_a", 0, "Try")
    v1.step("ses_a", 10, end=20, cost=False, tokens={"input": 5, "output": "many"})
    assert look()[0]["usage"]["input_tokens"] == 5


def test_call_ids_that_a_provider_reuses_stay_apart(v1, look):
    v1.prompt("ses_a", 0, "Try")
    for at in (10, 50):
        calls = [tool("call_0", "completed", start=at + nth, end=at + 5) for nth in (1, 2)]
        v1.step("ses_a", at, *calls, end=at + 6, finish="tool-calls")
    assert [call["start_ts"] - T0 for call in runs_of(look())[0]["tool_calls"]] == [11, 12, 51, 52]


def test_a_prompt_is_what_was_typed_and_attached(v1, pipeline, look):
    v1.prompt("ses_a", 0, "Called the Read tool", synthetic=True)
    v1.part("ses_a", 0, 1, {"type": "text", "text": "Explain"})
    v1.part("ses_a", 0, 2, {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAAAA=="})
    assert texts_of(pipeline, look()[0]) == [
        ("user", "Explain\n[image: image/png, 4 bytes]"),
        ("system", "Called the Read tool"),
    ]


def test_an_automatic_compaction_stays_inside_its_run(v1, look):
    v1.prompt("ses_a", 0, "Build")
    v1.step("ses_a", 10, end=20, error={"name": "ContextOverflowError"})
    v1.prompt("ses_a", 30, "", type="compaction", auto=True)
    v1.step("ses_a", 40, {"type": "text", "text": "So far"}, end=50, finish="stop", summary=True)
    v1.prompt("ses_a", 60, "Continue", synthetic=True)
    v1.step("ses_a", 70, {"type": "text", "text": "Built."}, end=80, finish="stop")
    assert [(run["status"], run["end_ts"]) for run in runs_of(look())] == [("ok", T0 + 80)]


def test_the_end_of_a_background_task_of_1x_continues_its_run(v1, look):
    v1.prompt("ses_a", 0, "Survey")
    metadata = {"sessionId": "ses_b", "background": True}
    v1.step("ses_a", 10, tool("t", "completed", name="task", start=20, end=30, metadata=metadata), end=40)
    assert runs_of(look())[0]["status"] == "open"
    v1.prompt("ses_a", 500, '<task id="ses_b" state="completed">', synthetic=True)
    v1.step("ses_a", 510, {"type": "text", "text": "Surveyed."}, end=520, finish="stop")
    assert [(run["status"], run["end_ts"]) for run in runs_of(look())] == [("ok", T0 + 520)]


def test_a_repair_after_a_crash_is_no_answer(v2, look):
    v2.session("ses_a")
    v2.message_v2("ses_a", 1, "user", text="Build")
    error = {"type": "aborted", "message": "Tool execution interrupted: shell"}
    v2.message_v2("ses_a", 10, "assistant", end=900, content=[call_v2("lost", "error", end=900, error=error)])
    (run,) = runs_of(look())
    assert (run["status"], run["end_ts"]) == ("interrupted", T0 + 20)
    assert [(call["status"], call["end_ts"]) for call in run["tool_calls"]] == [("interrupted", None)]


def test_a_timeout_of_2x_is_an_error_and_a_failed_turn_says_why(v2, pipeline, look):
    v2.session("ses_a")
    v2.message_v2("ses_a", 1, "user", text="Build")
    slow = call_v2("slow", "completed", end=30, metadata={"timeout": True})
    v2.message_v2("ses_a", 10, "assistant", end=40, finish="tool-calls", content=[slow])
    v2.message_v2("ses_a", 50, "idle", outcome="failed", error={"type": "provider.auth", "message": "No key"})
    (session,) = look()
    assert (session["runs"][0]["status"], calls_in([session])["slow"]["status"]) == ("error", "error")
    assert texts_of(pipeline, session)[-1] == ("system", "No key")


def test_prompts_of_one_millisecond_are_each_kept(v2, look):
    v2.session("ses_a")
    for seq, text in enumerate(["one", "two"], 1):
        v2.message_v2("ses_a", 5, "user", seq=seq, text=text)
    assert [run["user_prompt"] for run in runs_of(look())] == ["one", "two"]


def test_a_typed_command_is_closed_though_the_session_went_on(v2, look):
    v2.session("ses_a")
    v2.message_v2("ses_a", 1, "shell", shellID="sh", command="make", status="running")
    v2.message_v2("ses_a", 10, "user", text="Hello")
    v2.message_v2("ses_a", 20, "assistant", end=30, finish="stop", content=[{"type": "text", "text": "Hi"}])
    look()
    v2.message_v2("ses_a", 1, "shell", end=90, shellID="sh", command="make", status="exited", exit=0)
    call = calls_in(look())["sh"]
    assert (call["status"], call["end_ts"]) == ("ok", T0 + 90)


def test_messages_of_2x_under_the_session_table_of_1x_are_read(v1, look):
    v1.session("ses_a")
    v1.message_v2("ses_a", 1, "user", text="Build")
    assert runs_of(look())[0]["user_prompt"] == "Build"


def test_content_in_a_table_of_its_own_is_read(v2, look):
    v2.session("ses_a")
    v2.message_v2("ses_a", 1, "user", text="Build")
    v2.message_v2("ses_a", 10, "assistant", content=[])
    columns = {"message_id": message_id("ses_a", 10), "ordinal": 0, "type": "tool", "call_id": "make"}
    v2.record("session_part", "ses_a", 15, call_v2("make", "running"), **columns)
    assert calls_in(look())["make"]["exec_ts"] == T0 + 20


@pytest.mark.parametrize(
    ("name", "code", "server"),
    [
        ("github_list_issues", "", "github"),
        ("apply_patch", "", None),
        ("execute", "await tools['my-db'].query({})", "my-db"),
        ("execute", "return 1 + 1", None),
    ],
)
def test_the_server_of_an_mcp_call(v1, look, name, code, server):
    v1.prompt("ses_a", 0, "Try")
    v1.step("ses_a", 10, tool("a", name=name, start=20, input={"code": code}))
    assert calls_in(look())["a"]["mcp_server"] == server


@pytest.mark.parametrize("start", [str(T0 + 20), float(T0 + 20), "2026-12-25T12:00:00.020Z"])
def test_a_time_is_read_however_it_was_saved(v1, pipeline, look, start):
    part = tool("a", "completed", end=30)
    part["state"]["time"]["start"] = start
    v1.prompt("ses_a", 0, "Try")
    v1.step("ses_a", 10, part)
    assert (calls_in(look())["a"]["start_ts"], pipeline.status()[0].skipped) == (T0 + 20, 0)


@pytest.mark.parametrize(
    ("state", "shown"),
    [
        ({"time": {"start": T0 // 1000, "end": T0 + 30}}, ("ok", T0 + 11, True)),
        ({"status": "parked"}, ("open", T0 + 20, False)),
    ],
)
def test_a_call_with_a_strange_time_or_status_is_shown_and_reported(v1, pipeline, look, state, shown):
    part = tool("a", "completed", start=20, end=30)
    part["state"] |= state
    v1.prompt("ses_a", 0, "Try")
    v1.step("ses_a", 10, part)
    call = calls_in(look())["a"]
    assert (call["status"], call["start_ts"], call["approximate"]) == shown
    (problem,) = pipeline.status()[0].problems
    assert (problem.where.endswith("(ses_a)"), problem.count) == (True, 1)

"""Commands that go on, or only start, after their call has returned."""

import pytest

from tests.agents.openclaw.entries import T0, answer, asks, call, prompt, result, session_of
from tests.support.pipeline import calls_of

LAUNCH = [
    prompt(0),
    asks(1000, call("a")),
    result(2000, "a", "Command still running (session glow-haven, pid 7)."),
]
PENDING = [
    {"words": "", "details": {"status": "approval-pending", "approvalId": "7f3a9c1e-22"}},
    {"words": "Approval required (id 7f3a9c1e). Approve to run; updates will arrive after completion."},
]


def process(at, call_id, words, action="poll"):
    request = call(call_id, "process", action=action, sessionId="glow-haven")
    return [asks(at, request), result(at + 1000, call_id, words, name="process")]


def test_polls_belong_to_their_command_and_only_new_output_is_progress():
    polls = [
        *process(3000, "p1", "12 passed\n\nProcess still running."),
        *process(5000, "p2", "(no new output)\n\nProcess still running."),
    ]
    command, *others = calls_of(session_of(*LAUNCH, *polls))
    assert [each["polls_call_id"] for each in others] == [command["id"]] * 2
    assert (command["progress"]["last_line"], command["progress"]["output_ts"]) == ("12 passed", T0 + 4000)


@pytest.mark.parametrize(
    ("action", "words", "status", "exit_code"),
    [
        ("poll", "Done\n\nProcess exited with code 0.", "ok", 0),
        ("poll", "No\n\nProcess exited with code 2.", "error", 2),
        ("kill", "Killed session glow-haven.", "interrupted", None),
    ],
)
def test_the_words_of_a_poll_end_its_command(action, words, status, exit_code):
    command = calls_of(session_of(*LAUNCH, *process(3000, "p", words, action)))[0]
    assert command["background"] == {"status": status, "end_ts": T0 + 4000, "exit_code": exit_code}


@pytest.mark.parametrize("pending", PENDING, ids=["details", "words"])
@pytest.mark.parametrize(
    ("later", "background"),
    [
        (
            "System: [2026-12-25 04:31:00 UTC] Exec finished (gateway id=7f3a9c1e-22, session=a-b, code 0)",
            "ok",
        ),
        (
            "An async command did not run.\nExec denied (gateway id=7f3a9c1e-22, user-denied): ls",
            "interrupted",
        ),
        ("Never mind", "open"),
    ],
)
def test_a_command_that_is_pending_approval_waits_until_the_next_turn(pending, later, background):
    asked = [prompt(0), asks(1000, call("a")), result(2000, "a", **pending), answer(3000, "Please approve.")]
    assert session_of(*asked)["state"] == "waiting"
    session = session_of(*asked, prompt(9000, later), answer(10_000))
    assert (session["state"], calls_of(session)[0]["background"]["status"]) == ("idle", background)

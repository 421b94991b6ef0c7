"""To-do lists, plans, questions and results that are kept elsewhere, as each agent really recorded them."""

import tarfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import visited
from tests.support.server import Server
from tests.web.site import FIXTURES, section

ARCHIVES = {
    "planning.tar.xz": "",  # it has a folder for each agent, and in that a home for each release
    "claude-code/2.1.358.tar.xz": "claude-code/questions",
    "claude-code/2.1.358-planning.tar.xz": "claude-code/planning",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, tab):
    folder = tmp_path_factory.mktemp("planning")
    for name, home in ARCHIVES.items():
        with tarfile.open(FIXTURES / name) as archive:
            archive.extractall(folder / "homes" / home, filter="data")
    (saved,) = folder.glob("homes/claude-code/questions/projects/*/*/tool-results")
    (saved / "bydph36xa.txt").write_text("".join(f"{n}\n" for n in range(1, 40_001)))  # too big to archive
    sources = [word for home in folder.glob("homes/*/*") for word in (f"--{home.parent.name}", home)]
    with visited(Server(folder, *sources), tab) as server:
        yield server


def calls_of(server, agent, tool):
    calls = [
        call
        for session in server.get("/api/sessions", agent=agent)["sessions"]
        for run in server.get_all(f"/api/sessions/{session['id']}/runs", "runs")
        for call in run["tool_calls"]
        if call["name"] == tool
    ]
    assert calls
    return calls


def show(page, server, call):
    page.goto(f"{server.url}/#/sessions/{call['session_id']}/chat?call={call['id']}")


def expect_items(region, items):
    expect(region.get_by_role("listitem")).to_contain_text(list(items))
    assert [mark.get_attribute("aria-label") for mark in region.get_by_role("img").all()] == [*items.values()]


@pytest.mark.parametrize(
    ("agent", "tool"),
    [
        ("codex", "update_plan"),
        ("gemini", "write_todos"),
        ("openclaw", "progress_card"),
        ("opencode", "todowrite"),
    ],
)
def test_a_to_do_list_is_a_checklist(server, page, agent, tool):
    (call,) = calls_of(server, agent, tool)
    assert call["summary"] == "Backfill it (1 of 3 done)"
    show(page, server, call)
    items = {"Add the column": "completed", "Backfill it": "in progress", "Run the tests": "pending"}
    expect_items(section(page, "To-do list"), items)
    if agent in ("codex", "openclaw"):
        expect(section(page, "Plan")).to_contain_text("The column comes first.")


def test_claude_codes_plan_and_tasks(server, page):
    show(page, server, calls_of(server, "claude-code", "ExitPlanMode")[0])
    expect(section(page, "Plan").get_by_role("listitem")).to_have_text(["Add a column.", "Backfill it."])
    show(page, server, calls_of(server, "claude-code", "TaskList")[0])
    items = {"#1 Add the size column": "completed", "#2 Backfill old baskets": "pending"}
    expect_items(section(page, "To-do list"), items)
    show(page, server, calls_of(server, "claude-code", "TaskCreate")[0])
    expect_items(section(page, "To-do list"), {"In the baskets table": "pending"})


@pytest.mark.parametrize(
    ("agent", "tool"),
    [
        ("claude-code", "AskUserQuestion"),
        ("codex", "request_user_input"),
        ("copilot", "ask_user"),
        ("gemini", "ask_user"),
        ("openclaw", "ask_user"),
        ("opencode", "question"),
    ],
)
def test_a_question_shows_its_options_and_its_answer(server, page, agent, tool):
    for call in calls_of(server, agent, tool):
        show(page, server, call)
        question = section(page, "Question")
        expect(question.locator(".prose > p")).to_have_text(["Which database?", "Answer: SQLite"])
        expect_items(question, {"SQLite": "chosen", "Postgres": "offered"})
        expect(section(page, "Result").locator("pre")).to_be_hidden()


def test_the_persons_own_command_in_codex(server, page):
    show(page, server, calls_of(server, "codex", "update_plan")[0])
    expect(page.locator("[data-notice]")).to_have_text(
        ["! sleep 1; echo typed by the user", "typed by the user"]
    )


def test_a_large_output_is_shown_whole(server, page):
    show(
        page,
        server,
        next(c for c in calls_of(server, "claude-code", "Bash") if c["summary"].startswith("seq")),
    )
    expect(section(page, "Output")).to_contain_text("39999 40000")
    expect(section(page, "Output")).not_to_contain_text("persisted-output")

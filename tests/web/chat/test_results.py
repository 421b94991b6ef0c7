"""A result is shown without the words that its agent wraps it in, on what each agent really recorded."""

import re
import tarfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import visited
from tests.support.server import Server
from tests.web.chat.test_planning import calls_of, show
from tests.web.site import FIXTURES, section

ARCHIVES = {
    "claude-code": ["2.1.50", "2.1.358"],
    "openclaw": ["2026.9.6"],
    "opencode": ["1.2.27", "1.19.5-extras", "2.2.5", "2.2.5-extras"],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, tab):
    folder = tmp_path_factory.mktemp("results")
    sources = ["--codex", FIXTURES / "codex" / "0.130.0", "--gemini", FIXTURES / "gemini" / "0.72.0"]
    for agent, releases in ARCHIVES.items():
        for release in releases:
            home = folder / agent / release
            with tarfile.open(FIXTURES / agent / f"{release}.tar.xz") as archive:
                archive.extractall(home, filter="data")
            sources += [f"--{agent}", home / "state" if agent == "openclaw" else home]
    with visited(Server(folder, *sources), tab) as server:
        yield server


@pytest.mark.parametrize(
    ("agent", "tool"),
    [
        ("claude-code", "Agent"),
        ("claude-code", "Task"),
        ("codex", "spawn_agent"),
        ("openclaw", "sessions_spawn"),
        ("opencode", "subagent"),
    ],
)
def test_a_subagents_result_is_its_answer_also_in_the_background(server, page, agent, tool):
    launches = [call for call in calls_of(server, agent, tool) if call["child_session_id"]]
    assert any(call["background"] for call in launches)
    for call in launches:
        messages = server.get_all(f"/api/sessions/{call['child_session_id']}/messages", "messages")
        answer = [message["text"] for message in messages if message["role"] == "assistant"][-1]
        show(page, server, call)
        expect(section(page, "Result").locator(".prose")).to_have_text(answer)


def test_a_subagent_of_gemini_cli_answers_in_a_field(server, page):
    show(page, server, calls_of(server, "gemini", "invoke_agent")[0])
    expect(section(page, "Result").locator(".prose")).to_have_text("Pass.")


@pytest.mark.parametrize(("agent", "count"), [("claude-code", 1), ("gemini", 1), ("opencode", 2)])
def test_the_persons_own_command_is_found_and_shown_as_typed(server, page, agent, count):
    hits = server.get_all("/api/search", "hits", q="echo")
    commands = [hit for hit in hits if (hit["agent"], hit["kind"]) == (agent, "command")]
    assert len(commands) >= count
    for hit in commands:
        page.goto(f"{server.url}/#/sessions/{hit['session_id']}/chat?message={hit['message_id']}")
        shown = page.locator(f"[data-notice=command][data-message='{hit['message_id']}']")
        expect(shown).to_have_text(re.compile("^!.*echo"))


def test_what_confirmed_the_launch_is_still_there(server, page):
    show(page, server, calls_of(server, "codex", "spawn_agent")[0])
    section(page, "Raw result").get_by_text("Raw result").click()
    expect(section(page, "Raw result")).to_contain_text("agent_id")


@pytest.mark.parametrize(("agent", "tool"), [("claude-code", "Read"), ("opencode", "read")])
def test_a_read_is_shown_and_copied_as_the_files_own_text(server, page, agent, tool):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    reads = [
        c for c in calls_of(server, agent, tool) if c["status"] == "ok" and c["summary"].endswith("app.py")
    ]
    by_session = {call["session_id"]: call for call in reads}
    assert len(by_session) >= 2
    for call in by_session.values():
        show(page, server, call)
        expect(page.locator(".detail")).to_have_attribute("aria-busy", "false")
        content = section(page, "Content")
        expect(content.locator(".code-line").first).to_contain_text("def ")
        content.get_by_role("button", name="Copy content").click()
        expect(content.get_by_text("Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.startswith("def ")
        assert "<" not in copied
        assert copied.split("\n") == [
            line.strip("\n") for line in content.locator(".code-line").all_text_contents()
        ]

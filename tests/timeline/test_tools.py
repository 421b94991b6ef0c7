from dataclasses import replace

import pytest

from runfall.agents import AGENTS, installed
from runfall.timeline.tools import describe
from runfall.toolspec import ToolSpec

COMMON_NAMES = {
    "shell": "bash Bash execute_command run_terminal_cmd shell_command exec exec_command write_stdin",
    "read": "read_file Read view_image get_file",
    "write": "write_file Write create_file edit_file Edit str_replace_editor apply_patch",
    "search": "search_files grep_search find_path glob_files Grep GLOB LS",
    "web": "fetch http_get web_search curl_url WebFetch WebSearch webfetch WEBFETCH",
    "mcp": "mcp__tracker__get_issue MCP__a__read_file",
    "subagent": "Task Agent subagent",
    "other": "TaskCreate TaskUpdate TodoWrite Skill reader runner AskUserQuestion",
}


def use(name, tool_input=None, *, agent=None, mcp_server=None, summary=None):
    return describe(agent.tools if agent else {}, name, tool_input, mcp_server, summary)


def agent_with(**tools):
    return replace(AGENTS[0], tools=tools)


@pytest.mark.parametrize("family", COMMON_NAMES)
@pytest.mark.parametrize("agent", [None, *installed()])
def test_common_names_fall_into_the_same_families_for_every_agent(agent, family):
    names = COMMON_NAMES[family].split()
    families = {name: use(name, agent=installed().get(agent)).family for name in names}
    assert families == dict.fromkeys(names, family)


@pytest.mark.parametrize(
    ("agent", "name", "family"),
    [
        ("claude-code", "NotebookRead", "read"),
        ("claude-code", "MultiEdit", "write"),
        ("codex", "spawn_agent", "subagent"),
        ("openclaw", "sessions_spawn", "subagent"),
        ("openclaw", "spawn_agent", "subagent"),
        ("opencode", "patch", "write"),
    ],
)
def test_an_agent_names_its_own_tools(agent, name, family):
    assert use(name, agent=installed()[agent]).family == family
    assert use(name).family == "other"


def test_an_agents_table_wins_over_a_common_name():
    assert use("create_ticket", agent=agent_with(create_ticket=ToolSpec("web"))).family == "web"


def test_an_editor_that_only_views_reads():
    assert use("str_replace_editor", {"command": "view"}).family == "read"


def test_the_mcp_server_comes_from_the_name_or_the_decoder():
    for tool in (use("mcp__tracker__get_issue"), use("get_issue", mcp_server="tracker")):
        assert (tool.family, tool.mcp_server) == ("mcp", "tracker")


@pytest.mark.parametrize(
    ("name", "tool_input", "summary"),
    [
        ("bash", {"description": "Test", "command": "make\n  test"}, "make test"),
        ("bash", {"command": ["bash", "-lc", "ls -l"]}, "ls -l"),
        ("shell", {"command": ["powershell.exe", "-Command", "npm test"]}, "npm test"),
        ("shell", {"command": [r"C:\Program Files\pwsh.exe", "-NoProfile", "-command", "dir"]}, "dir"),
        ("shell", {"command": ["find", "-Command", "x"]}, "find -Command x"),
        ("bash", {"command": "x" * 300}, "x" * 199 + "…"),
        ("read", {"offset": 3, "filePath": "a.py"}, "a.py"),
        ("write", "*** Begin Patch\n*** Update File: a.py\n@@\n*** Add File: b.py\n", "a.py, b.py"),
        ("grep", {"path": "src", "pattern": "TODO"}, "TODO"),
        ("ask", {"questions": [{"question": "Which?"}]}, "Which?"),
        ("ask", [1, None], ""),
    ],
)
def test_a_summary_is_one_line_about_the_call(name, tool_input, summary):
    assert use(name, tool_input).summary == summary


@pytest.mark.parametrize(
    ("spec", "summary"),
    [
        (ToolSpec("read"), "first"),
        (ToolSpec("read", subject=["absent", "target"]), "a.py"),
        (ToolSpec("read", fields={"path": "target"}), "a.py"),
        (ToolSpec("other", subject=lambda given: f"{len(given)} fields"), "2 fields"),
        (ToolSpec("other", subject=lambda given: None), "first"),
    ],
)
def test_a_spec_says_what_a_call_is_about(spec, summary):
    assert use("x", {"why": "first", "target": "a.py"}, agent=agent_with(x=spec)).summary == summary


def test_a_summary_function_that_raises_is_reported_once_and_the_call_still_shows(caplog):
    agent = agent_with(plan=ToolSpec("other", subject=lambda given: given["steps"]))
    assert [use("plan", {"title": "Plan"}, agent=agent).summary for _ in range(2)] == ["Plan", "Plan"]
    (warning,) = caplog.messages
    assert "'plan' raised KeyError" in warning


def test_the_decoders_summary_wins():
    assert use("bash", {"command": "ls"}, summary="List").summary == "List"


def test_a_command_is_the_same_call_whatever_its_description_or_timeout():
    plain = use("bash", {"command": "ls"}).signature
    assert use("bash", {"command": "ls", "description": "Look", "timeout": 5}).signature == plain
    assert use("bash", {"command": "pwd"}).signature != plain

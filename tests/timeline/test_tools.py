import pytest

from runfall.timeline.tools import identify, subject_of, summary_of

FAMILIES = {
    "shell": "bash Bash execute_command run_terminal_cmd shell_command exec exec_command write_stdin",
    "read": "read_file Read view_image get_file NotebookRead",
    "write": "write_file Write create_file edit_file Edit MultiEdit str_replace_editor apply_patch",
    "search": "search_files grep_search find_path glob_files Grep GLOB LS",
    "web": "fetch http_get web_search curl_url WebFetch WebSearch webfetch WEBFETCH",
    "mcp": "mcp__tracker__get_issue MCP__a__read_file",
    "subagent": "Task Agent subagent sessions_spawn spawn_agent",
    "other": "TaskCreate TaskUpdate TodoWrite Skill reader runner AskUserQuestion",
}


@pytest.mark.parametrize("family", FAMILIES)
def test_names_fall_into_families(family):
    names = FAMILIES[family].split()
    assert {name: identify(name).family for name in names} == dict.fromkeys(names, family)


def test_an_editor_that_only_views_reads():
    assert identify("str_replace_editor", {"command": "view"}).family == "read"


def test_the_mcp_server_comes_from_the_name_or_the_decoder():
    assert identify("mcp__tracker__get_issue") == identify("get_issue", None, "tracker") == ("mcp", "tracker")


@pytest.mark.parametrize(
    ("family", "tool_input", "summary"),
    [
        ("shell", {"description": "Test", "command": "make\n  test"}, "make test"),
        ("shell", {"command": ["bash", "-lc", "ls -l"]}, "ls -l"),
        ("shell", {"command": "x" * 300}, "x" * 199 + "…"),
        ("read", {"offset": 3, "filePath": "a.py"}, "a.py"),
        ("write", "*** Begin Patch\n*** Update File: a.py\n@@\n*** Add File: b.py\n", "a.py, b.py"),
        ("search", {"path": "src", "pattern": "TODO"}, "TODO"),
        ("other", {"questions": [{"question": "Which?"}]}, "Which?"),
        ("other", [1, None], ""),
    ],
)
def test_a_summary_is_one_line_about_the_call(family, tool_input, summary):
    assert summary_of(subject_of(family, tool_input)) == summary

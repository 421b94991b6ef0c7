from dataclasses import replace

import pytest

from runfall.agents import AGENTS
from runfall.model import FullCall
from runfall.render.sections import sections_of
from runfall.render.tree import Body
from runfall.toolspec import ToolSpec

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"


def shown(*arguments, **options):
    return {title: section.body for title, section in titled(*arguments, **options).items()}


def titled(family, tool_input, result=None, status="ok", agent=None):
    ids = dict.fromkeys(("id", "native_id", "session_id", "run_id", "name", "summary"), "x")
    call = FullCall(**ids, index=0, start_ts=0, family=family, status=status, input=tool_input, result=result)
    return {section.title: section for section in sections_of(call, agent)}


@pytest.mark.parametrize(
    "tool_input",
    [
        {"command": "ls 'a b'"},
        {"cmd": "ls 'a b'"},
        {"command": ["bash", "-lc", "ls 'a b'"]},
        {"command": ["ls", "a b"]},
    ],
)
def test_a_shell_call_shows_its_command_and_output(tool_input):
    sections = shown("shell", tool_input, "a")
    assert list(sections) == ["Command", "Output", "Raw input"]
    assert sections["Command"] == Body("code", "ls 'a b'", "bash")
    assert sections["Output"] == Body("terminal", "a")


@pytest.mark.parametrize(
    "tool_input",
    [
        {"file_path": "a.py", "old_string": "a", "new_string": ""},
        {"filePath": "a.py", "oldString": "a", "newString": ""},
        {"path": "a.py", "oldText": "a", "newText": ""},
        {"path": "a.py", "edits": [{"oldText": "a", "newText": ""}]},
        {"path": "a.py", "command": "str_replace", "old_str": "a", "new_str": ""},
    ],
)
def test_an_edit_is_known_by_its_shape(tool_input):
    sections = shown("write", tool_input)
    assert sections["File"].text == "a.py"
    assert sections["Change"] == Body("edit", "", "a.py", "a")


def test_an_agents_table_names_the_fields_that_have_no_common_name():
    fields = {"path": "target", "old": "before", "new": "after", "command": "argv"}
    agent = replace(AGENTS[0], tools={"x": ToolSpec("write", fields=fields)})
    edit = {"target": "a.py", "before": "a", "after": "b"}
    assert shown("write", edit, agent=agent)["Change"] == Body("edit", "b", "a.py", "a")
    assert shown("shell", {"argv": ["sh", "-c", "ls"]}, agent=agent)["Command"].text == "ls"
    assert list(shown("write", edit)) == ["Input", "Raw input"]


def test_several_edits_are_numbered():
    edit = {"old_string": "a", "new_string": "b"}
    titles = list(shown("write", {"edits": [edit, {**edit, "replace_all": True}]}))
    assert titles == ["Change 1 of 2", "Change 2 of 2, everywhere", "Raw input"]


@pytest.mark.parametrize("tool_input", [PATCH, {"input": PATCH}, {"patchText": PATCH}])
def test_a_patch_is_known_by_its_text(tool_input):
    assert shown("write", tool_input)["Patch"] == Body("patch", PATCH)


def test_what_is_read_or_written_is_highlighted_by_its_path():
    assert shown("write", {"path": "a.py", "content": "x"})["Content"] == Body("code", "x", "a.py")
    assert shown("read", {"filePath": "a.py"}, "x")["Content"] == Body("listing", "x", "a.py")


def test_a_failure_or_an_image_is_not_taken_for_the_files_content():
    assert shown("read", {"path": "a.py"}, "No such file", "error")["Result"].style == "terminal"
    assert shown("read", {"path": "a.png"}, "[image: image/png, 5 bytes]")["Result"].style == "terminal"


@pytest.mark.parametrize("key", ["prompt", "task", "message"])
def test_a_subagent_shows_its_prompt_as_typed_and_its_answer_as_markdown(key):
    sections = shown("subagent", {key: "Look"}, "Found")
    assert (sections["Prompt"], sections["Result"]) == (Body("text", "Look"), Body("markdown", "Found"))


@pytest.mark.parametrize("family", ["shell", "read", "write", "search", "web", "mcp", "subagent", "other"])
@pytest.mark.parametrize("tool_input", [[1], {"path": 3, "command": 4, "edits": [5]}, {"oldText": "half"}])
def test_any_other_shape_is_shown_as_json(family, tool_input):
    sections = shown(family, tool_input)
    assert list(sections) == ["Input", "Raw input"]
    assert sections["Input"].style == "json"


def test_a_call_without_bodies_has_no_sections():
    assert shown("shell", None) == {}


@pytest.mark.parametrize(
    ("result", "first_line"),
    [
        ("     1→a\n     2→  b\n\n<system-reminder>\nMind this.\n</system-reminder>\n", 1),
        ("<file>\n00001| a\n00002|   b\n\n(End of file - total 2 lines)\n</file>", 2),
        ("<path>/x</path>\n<type>file</type>\n<content>1: a\n2:   b\n\n(End of file)\n</content>", 3),
        ("Read file /x, lines 1-2\n1: a\n2:   b", 2),
        ("<path>/x</path>\n<type>directory</type>\n<entries>\na\n  b\n\n(2 entries)\n</entries>", 4),
        ("a\n  b\n\n... (46 more lines not shown. Use offset=3 to continue reading)", 1),
        ("a\n  b\n\n[Showing lines 1-2 of 9. Use offset=3 to continue.]", 1),
        ("a\n  b", 1),
    ],
)
def test_a_read_is_copied_without_numbers_or_wrapper(result, first_line):
    content = titled("read", {"path": "x"}, result)["Content"]
    assert (content.text, content.result_line) == ("a\n  b", first_line)


@pytest.mark.parametrize(
    "result",
    [
        "<path>/x</path>\n<type>file</type>\n<content>\n\n(End of file - total 0 lines)\n</content>",
        "<system-reminder>Warning: the file is empty.</system-reminder>",
    ],
)
def test_an_empty_file_is_copied_as_nothing(result):
    assert titled("read", {"path": "x"}, result)["Content"].text == ""


@pytest.mark.parametrize("content", ["<file>\n  <a/>\n</file>\n", "a\r\n\r\n(2 more)", "\n\n[1]"])
def test_a_file_that_looks_like_a_wrapper_is_copied_whole(content):
    assert titled("read", {"path": "x"}, content)["Content"].text == content


def test_an_error_is_shown_without_its_tag():
    assert (
        shown("write", {}, "<tool_use_error>Not\nfound</tool_use_error>", "error")["Result"].text
        == "Not\nfound"
    )


def test_a_call_is_shown_as_json_if_its_tool_table_fails_on_it(caplog):
    agent = replace(AGENTS[0], tools={"x": ToolSpec("other", todos=lambda given, _: given["todos"])})
    assert list(shown("other", {"other": 1}, agent=agent)) == ["Input", "Raw input"]
    assert "of the tool 'x' raised" in caplog.text


def test_a_subagents_result_is_shown_whole_if_its_tool_table_fails_on_it(caplog):
    agent = replace(AGENTS[0], tools={"x": ToolSpec("subagent", answer=lambda result: result.split(":")[1])})
    assert shown("subagent", {}, "Done", agent=agent)["Result"].text == "Done"
    assert "of the tool 'x' raised" in caplog.text

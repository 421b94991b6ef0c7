import json

import pytest

from runfall.agents.openclaw.results import read_result, unwrap_call
from runfall.agents.pi_format.records import Block, Message

FAILURE = json.dumps({"status": "error", "tool": "read", "error": "no such file"})
EXITED = "failed\n\n(Command exited with code 3)"


@pytest.mark.parametrize(
    ("name", "content", "details", "is_error", "expected"),
    [
        ("exec", "", {"status": "completed", "exitCode": 3}, False, ("error", 3)),
        ("exec", EXITED, None, False, ("error", 3)),
        ("exec", EXITED, {"status": "completed", "exitCode": 0}, False, ("ok", 0)),
        ("exec", FAILURE, None, False, ("ok", None)),
        ("exec", "begun\n\nCommand aborted by signal SIGTERM", {}, True, ("interrupted", None)),
        ("exec", "Command aborted by signal SIGTERM", None, False, ("ok", None)),
        ("exec", "", {"status": "error", "error": "exec denied: not allowed"}, False, ("denied", None)),
        ("read", FAILURE, None, False, ("error", None)),
        ("read", '{"status": "error"}', None, False, ("ok", None)),
        ("read", EXITED, None, False, ("ok", None)),
        ("sessions_spawn", '{"status": "forbidden"}', None, False, ("denied", None)),
    ],
)
def test_status_and_exit_code(name, content, details, is_error, expected):
    result = read_result(Message(tool_name=name, content=content, details=details, is_error=is_error))
    assert (result.status, result.exit_code) == expected


@pytest.mark.parametrize("has_details", [True, False], ids=["stored", "history"])
def test_a_wrapped_result_is_the_inner_tools(has_details):
    inner = {"content": [{"type": "text", "text": "no"}], "details": {"status": "error"}}
    envelope = {"tool": {"name": "cron"}, "result": inner}
    message = Message(
        tool_name="tool_call", content=json.dumps(envelope), details=envelope if has_details else None
    )
    result = read_result(message)
    assert (result.status, result.text) == ("error", "no")


def test_a_wrapper_takes_the_inner_name_unless_it_has_none():
    assert unwrap_call("tool_call", {"id": "openclaw:core:cron", "args": {"a": 1}}) == ("cron", {"a": 1})
    assert unwrap_call("tool_call", "junk") == ("tool_call", "junk")
    assert unwrap_call("cron", {"id": "7"}) == ("cron", {"id": "7"})


def test_an_image_is_a_line_of_text():
    content = [Block(type="text", text="Seen"), Block(type="image", mime_type="image/png", data="AAAAAA==")]
    assert read_result(Message(content=content)).text == "Seen\n[image: image/png, 4 bytes]"

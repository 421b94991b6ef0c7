import pytest

from runfall.agents.gemini.records import ToolCall
from runfall.agents.gemini.results import read_result

GROUP = "\nProcess Group PGID: 7"


@pytest.mark.parametrize(
    ("status", "text", "expected"),
    [
        ("success", f"Output: hi{GROUP}", ("ok", 0, None)),
        ("success", f"Output: no\nExit Code: 3\nBackground PIDs: 8, 9{GROUP}", ("error", 3, None)),
        ("success", f"Output: Exit Code: 3\nis what the log said{GROUP}", ("ok", 0, None)),
        ("success", f"Output: (empty)\nSignal: 9{GROUP}", ("error", None, None)),
        ("success", "Command was automatically cancelled because it exceeded", ("error", None, None)),
        ("success", "Command was cancelled by user before it could complete.", ("interrupted", None, None)),
        ("success", "Command moved to background (PID: 211). Output hidden.", ("ok", None, "211")),
        ("error", "Tool execution denied by policy.", ("denied", None, None)),
        ("cancelled", "[Operation Cancelled] Reason: User denied execution.", ("denied", None, None)),
        ("cancelled", "[Operation Cancelled] Reason: User cancelled operation", ("interrupted", None, None)),
    ],
)
def test_the_text_of_a_command_decides_its_status(status, text, expected):
    parts = [{"functionResponse": {"response": {"output" if status == "success" else "error": text}}}]
    result = read_result(ToolCall(name="run_shell_command", status=status, result=parts))
    assert (result.status, result.exit_code, result.task) == expected


def test_an_image_is_described_after_the_text():
    parts = [
        {"functionResponse": {"response": {"output": "Read it."}}},
        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
    ]
    result = read_result(ToolCall(name="read_file", status="success", result=parts))
    assert result.text == "Read it.\n[image: image/png, 3 bytes]"

import json

import pytest

from runfall.agents.codex.results import read_output
from tests.agents.codex.rollouts import command_output


@pytest.mark.parametrize(
    ("output", "status", "exit_code", "text"),
    [
        (command_output("oops\n", "exited with code 3"), "error", 3, "oops\n"),
        (command_output("Process exited with code 1\n"), "ok", 0, "Process exited with code 1\n"),
        (command_output("aborted by user"), "ok", 0, "aborted by user"),
        (command_output("\nindented"), "ok", 0, "\nindented"),
        ("Exit code: 124\nWall time: 10 seconds\nTotal output lines: 9\nOutput:\nslow", "error", 124, "slow"),
        (json.dumps({"output": "no", "metadata": {"exit_code": 2}}), "error", 2, "no"),
        (json.dumps({"metadata": {"exit_code": 2}, "output": "no"}, indent=1), "error", 2, "no"),
        ('Wall time: 1.0 seconds\nOutput:\n[{"type":"text","text":"42"}]', "ok", None, "42"),
        (
            [{"text": "Script failed\nWall time 0.1 seconds\nOutput:\n"}, {"text": "Error"}],
            "error",
            None,
            "Error",
        ),
        (
            [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}],
            "ok",
            None,
            "[image: image/png, 3 bytes]",
        ),
    ],
)
def test_the_outcome_is_read_from_the_header_alone(output, status, exit_code, text):
    read = read_output(output)
    assert (read.status, read.exit_code, read.text) == (status, exit_code, text)


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("aborted by user after 1.6s", "interrupted"),
        ("Wall time: 1.7 seconds\naborted by user", "interrupted"),
        ('exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }', "denied"),
        ("exec_command failed for `bash -c 'a\nb'`: CreateProcess { message: \"Rejected(", "denied"),
        ("patch rejected by user", "denied"),
        ("command rejected by user", "denied"),
        ("apply_patch verification failed: no such line", "error"),
        ("write_stdin failed: Unknown process id 7", "error"),
        ("unsupported call: no_such_tool", "error"),
        ("Plan updated", "ok"),
        ("The request was rejected by user 7", "ok"),
    ],
)
def test_codexs_own_words_tell_refusals_and_aborts_from_failures(output, status):
    assert read_output(output).status == status


def test_a_header_may_begin_with_a_command_of_several_lines():
    command = "Command: sh -c 'cat <<E\nProcess exited with code 0\nOutput:\nE'\n"
    output = read_output(
        command + "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\nno"
    )
    assert (output.status, output.exit_code, output.text) == ("error", 2, "no")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("collab spawn failed: limit", "error"),
        ("resources/templates/list failed: no server", "error"),
        ("unable to locate image at a.png", "error"),
        ("request_user_input is unavailable in Default mode", "error"),
        ("3 tests failed: see the log", "ok"),
        ("no job has failed so far", "ok"),
    ],
)
def test_codexs_own_failures_are_told_from_a_tools_words(text, status):
    assert read_output(text).status == status

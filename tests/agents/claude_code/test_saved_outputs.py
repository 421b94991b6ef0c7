import os

import pytest

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.testing.pipeline import calls_of, export_of

ELSEWHERE = "/another/machine/session/tool-results/out.txt"


def preview(path=ELSEWHERE):
    head = f"Output too large (223.5KB). Full output saved to: {path}"
    return f"<persisted-output>\n{head}\n\nPreview (first 2KB):\n1\n...\n</persisted-output>"


@pytest.fixture
def writer(tmp_path):
    writer = ClaudeCodeWriter(tmp_path / "home", title="Count")
    writer.prompt("Count")
    return writer


@pytest.fixture
def saved(writer):
    file = writer.path.with_suffix("") / "tool-results" / "out.txt"
    file.parent.mkdir(parents=True)
    return file


@pytest.fixture
def results(tmp_path):
    def of(writer, *texts):
        for text in texts:
            writer.result(writer.call(Shell("seq")), text)
        calls = calls_of(*export_of("claude-code", tmp_path / "home"))
        return [call["result"] for call in calls if call["name"] == "Bash"]

    return of


def test_the_whole_output_replaces_its_preview_wherever_the_home_has_moved(writer, saved, results):
    saved.write_text("1\n2\n")
    assert results(writer, preview(), preview(r"C:\Users\a b\tool-results\out.txt")) == ["1\n2\n"] * 2


def test_a_subagents_output_is_in_its_sessions_folder(writer, saved, results):
    saved.write_text("1\n2\n")
    assert results(writer.delegate("Help", "Count"), preview()) == ["1\n2\n"]


def test_huge_outputs_keep_their_ends_and_say_how_much_was_cut(writer, saved, results):
    saved.write_text("first" + "." * 2_999_991 + "last")
    outlines = [result.replace(".", "") for result in results(writer, preview(), preview())]
    assert outlines == ["first\n[… 2,020,000 bytes cut by runfall …]\nlast"] * 2


def test_no_other_file_is_read_whatever_the_transcript_names(tmp_path, writer, saved, results):
    other = tmp_path / "tool-results" / "notes.txt"
    other.parent.mkdir()
    for file in (other, saved.parent.parent / "notes.txt"):
        file.write_text("private")
    named = [preview(other), preview(saved.parent / ".." / "notes.txt"), preview(saved.parent / "..")]
    assert results(writer, *named) == named


@pytest.mark.parametrize("levels", [0, 1, 2], ids=["file", "folder", "session"])
def test_a_link_is_not_followed(tmp_path, writer, saved, results, levels):
    saved.write_text("private")
    link = [saved, *saved.parents][levels]
    link.symlink_to(link.rename(tmp_path / "moved"))
    assert results(writer, preview()) == [preview()]


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda _: None], ids=["pipe", "folder", "missing"])
def test_the_preview_stays_if_there_is_no_such_file(writer, saved, results, make):
    make(saved)
    assert results(writer, preview()) == [preview()]

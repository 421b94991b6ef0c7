import pytest

from tests.agents.claude_code.recordings import AGENT, LATER, transcripts_of, write
from tests.support.pipeline import Pipeline, export_of


@pytest.mark.parametrize("source", ["", "projects", "projects/-home-dev-shop"])
def test_a_folder_below_the_home_is_a_source(tmp_path, source):
    home = write(tmp_path / ".claude", transcripts_of("2.1.358-late-lines"))
    assert len(sessions := export_of(AGENT, home / source, now=LATER)) == 3
    assert sessions == export_of(AGENT, tmp_path, now=LATER)


@pytest.mark.parametrize("name", ["bug report.txt", "saved.JSONL", "caf\u00e9 (1).jsonl"])
@pytest.mark.parametrize(
    "original", ["2c63f8f7-2c02-4bce-9a0c-5e6cd1d747ba.jsonl", "agent-a94b416ae29a6fdc7.jsonl"]
)
def test_a_renamed_file_saved_on_windows_is_the_same_session(tmp_path, original, name):
    (data,) = (data for path, data in transcripts_of("2.1.358").items() if path.endswith(original))
    write(tmp_path, {original: data, name: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n").rstrip()})
    assert len(sessions := export_of(AGENT, tmp_path / name, now=LATER)) == 1
    assert sessions == export_of(AGENT, tmp_path / original, now=LATER)


def test_secrets_and_the_rest_of_the_home_are_never_read(tmp_path):
    others = [
        *(".credentials.json", "sessions/12.key", "sessions/12.json.key", "settings.json", "history.jsonl"),
        *(
            "plugins/x/log.jsonl",
            "projects/-shop/memory/notes.jsonl",
            "projects/-shop/s/subagents/journal.jsonl",
        ),
        "projects/-shop/s/subagents/agent-aprompt_suggestion-1a2b3c.jsonl",
    ]
    home = write(tmp_path / "home", dict.fromkeys(others, b"secret\n"))
    with Pipeline.of(tmp_path / "data", AGENT, home, home / ".credentials.json") as pipeline:
        statuses = pipeline.drain().status()
    assert [(status.state, status.bytes_total) for status in statuses] == [("ok", 0), ("error", 0)]

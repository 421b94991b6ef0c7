"""Each agent's own record of an edit is kept."""

import tarfile

import pytest

from runfall import patches
from runfall.agents.pi_format.diffs import patch_in
from runfall.api.changes import get_changes
from runfall.testing import calls_of
from tests.agents.tours import FIXTURES, Recording
from tests.support.pipeline import Pipeline

HUNK = "@@ -1,2 +1,2 @@\n alpha\n-beta\n+gamma"


def home_of(name, folder):
    """The home in a recording, which is unpacked into `folder` if need be."""
    home = FIXTURES / name
    if home.is_file():
        with tarfile.open(home) as archive:
            archive.extractall(home := folder / "home", filter="data")
    return home / "state" if (home / "state").exists() else home


def recorded(pipeline):
    with pipeline.store.reader.transaction() as db:
        return [text for (text,) in db.execute("SELECT text FROM patches")]


@pytest.mark.parametrize(
    "name",
    [
        "claude-code/2.1.358.tar.xz",
        "codex/0.177.3",
        "opencode/1.1.34.tar.xz",
        "opencode/2.2.5.tar.xz",
        "openclaw/2026.2.17.tar.xz",
        "openclaw/2026.7.35.tar.xz",
    ],
)
def test_a_recorded_edit_has_line_numbers_and_its_file_is_listed(name, tmp_path):
    with Pipeline.of(tmp_path / "data", name.partition("/")[0], home_of(name, tmp_path)) as pipeline:
        run_ids = {call["run_id"] for call in calls_of(*pipeline.drain().export())}
        lines = [line for text in recorded(pipeline) for file in patches.parse(text) for line in file.lines]
        with pipeline.store.reader.transaction() as db:
            files = [file for run_id in run_ids for file in get_changes(db, run_id).files]
    assert any(line.kind == "removed" and line.number for line in lines)
    assert any(file.removed == 1 and file.path.startswith("/home/") for file in files)


def test_a_listing_becomes_hunks():
    listing = "    ...\n  8 a\n+ 9 new\n  9 b\n    ...\n+31 c\n 30 d"
    assert patch_in({"diff": listing}) == "@@ -8,2 +8,3 @@\n a\n+new\n b\n@@ -30,1 +31,2 @@\n+c\n d"


def test_copilot_gives_it_as_the_detailed_result(tmp_path):
    tour = Recording(tmp_path, "copilot/1.0.102", "session-state/*/events.jsonl")
    request = tour.records[tour.index('"toolRequests":[{')]["data"]["toolRequests"][0]
    request["name"] = "edit"
    result = tour.records[tour.index("tool.execution_complete", request["toolCallId"])]
    result["data"]["result"] = {"detailedContent": f"\n--- a/x\n+++ b/x\n{HUNK}\n\n"}
    tour.read()
    with Pipeline(tmp_path / "data") as pipeline:
        assert recorded(pipeline) == [f"--- a/x\n+++ b/x\n{HUNK}"]


def test_gemini_gives_it_as_the_displayed_result(tmp_path):
    tour = Recording(tmp_path, "gemini/0.72.0", "tmp/shop/chats/session-*.jsonl")
    tour.records[tour.index('"status":"success"')]["toolCalls"][0]["resultDisplay"] = {"fileDiff": HUNK}
    tour.read()
    with Pipeline(tmp_path / "data") as pipeline:
        assert recorded(pipeline) == [HUNK]

import json
import re
from functools import partial
from pathlib import Path

from runfall.tail.lines import line_reader
from runfall.tail.reader import TOO_LARGE
from runfall.tail.records import MAX_VALUES
from tests.support.pipeline import fold

GUIDE = Path(__file__).parents[3] / "docs" / "decoder-kit.md"
TS = 1_800_000_000_000


def reply(command=None):
    calls = [{"id": "0", "tool": "bash", "args": {"command": command}}] if command else []
    return {"type": "reply", "model": "large", "calls": calls}


def test_the_decoder_in_the_guide_works_in_one_millisecond_with_a_restart_after_each_line(tmp_path):
    module = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1], module)
    records = [
        {"type": "prompt", "content": [{"type": "text", "text": "Build it"}]},
        reply("lost"),
        reply("make"),
        {"type": "result", "call": "0", "failed": False, "content": "built"},
        reply(),
        {"type": "notice", "content": "A file changed"},
        reply("cat"),
        {"type": "result", "call": "0", "failed": True, "content": [0] * 2 * MAX_VALUES},
        reply(),
    ]
    path, events, saved = tmp_path / "s.jsonl", [], b""
    for nth, record in enumerate(records):
        with path.open("a") as file:
            print(json.dumps({"id": str(nth), "at": TS, **record}), file=file)
        reader = line_reader(path, partial(module["AcmeDecoder"], session="s"))
        if saved:
            reader.restore(saved)
        piece = reader.read(TS)
        events, saved = [*events, *piece.events], piece.saved
    [session] = fold(events)
    assert session["model"] == "large"
    assert [
        [(call["summary"], call["status"], call["result"]) for call in run["tool_calls"]]
        for run in session["runs"]
    ] == [[("lost", "interrupted", None), ("make", "ok", "built")], [("cat", "error", TOO_LARGE)]]

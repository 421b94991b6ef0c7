import json
import re
from pathlib import Path

from tests.support.pipeline import Pipeline, calls_of

GUIDE = Path(__file__).parents[2] / "docs" / "adding-an-agent.md"


def test_the_agent_in_the_guide_works(tmp_path):
    module = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1], module)
    records = [
        {"type": "prompt", "id": "p", "at": 1000, "text": "Build it"},
        {"type": "call", "id": "c", "at": 2000, "tool": "bash", "args": {"command": "make"}},
        {"type": "result", "id": "c", "at": 5000, "ok": True, "output": "built"},
        {"type": "done", "id": "p", "at": 6000},
    ]
    (home,) = module["AGENT"].default_homes({}, tmp_path)
    (home / "logs").mkdir(parents=True)
    (home / "logs" / "one.jsonl").write_text("\n".join(map(json.dumps, records)))
    with Pipeline(tmp_path / "data", lambda: [module["AGENT"].open_home(home)]) as pipeline:
        (session,) = pipeline.drain().export()
    assert (session["agent"], session["state"]) == ("acme", "idle")
    assert [(call["summary"], call["end_ts"]) for call in calls_of(session)] == [("make", 5000)]

"""Installs plug-ins as pip would, into a folder for `PYTHONPATH`, and runs the real runfall with them."""

import json
import subprocess
from pathlib import Path

from tests.support.server import DEADLINE, runfall_command, scratch_environment

# The example in the first release's guide. It must never be edited: plug-ins were written from it.
RELEASED_EXAMPLE = (Path(__file__).parents[1] / "fixtures" / "plugin" / "acme.py").read_text()

ACME_RECORDS = [
    {"type": "prompt", "id": "p", "at": 1_700_000_001_000, "text": "Build it"},
    {"type": "call", "id": "c", "at": 1_700_000_002_000, "tool": "bash", "args": {"command": "make"}},
    {"type": "result", "id": "c", "at": 1_700_000_005_000, "ok": True, "output": "built"},
    {"type": "done", "id": "p", "at": 1_700_000_006_000},
]


def write_acme_log(home, session="one"):
    (home / "logs").mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{json.dumps(record)}\n" for record in ACME_RECORDS)
    (home / "logs" / f"{session}.jsonl").write_text(lines)
    return home


class Site:
    def __init__(self, folder):
        self.home = folder / "home"
        self.path = folder / "site"
        self.variables = {"PYTHONPATH": str(self.path)}

    def install(self, module, code, entry_points=None):
        """Add the distribution `runfall-MODULE`, whose entry point is `MODULE:AGENT` unless one is given."""
        info = self.path / f"runfall_{module}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: runfall-{module}\nVersion: 1.0\n")
        entry_points = entry_points or f"[runfall.agents]\n{module} = {module}:AGENT\n"
        (info / "entry_points.txt").write_text(entry_points)
        (self.path / f"{module}.py").write_text(code)

    def runfall(self, *arguments, **variables):
        env = scratch_environment(self.home, **self.variables, **variables)
        command = runfall_command(*arguments)
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=DEADLINE)

"""The recordings of the agents that write files, as the prefetch process reads them."""

import tarfile
from functools import partial
from pathlib import Path

from runfall.agents.claude_code.layout import ClaudeCodeLayout
from runfall.agents.codex.layout import CodexLayout
from runfall.agents.openclaw.layout import OpenClawLayout
from runfall.tail.prefetch_worker import Task, read_slice

FIXTURES = Path(__file__).parents[1] / "fixtures"
LAYOUTS = {"claude-code": ClaudeCodeLayout(), "codex": CodexLayout(), "openclaw": OpenClawLayout()}


def first_slices(scratch, agent):
    for archive in (FIXTURES / agent).glob("*.tar.xz"):
        with tarfile.open(archive) as packed:
            packed.extractall(scratch / archive.name, filter="data")
    files = [*scratch.rglob("*.jsonl"), *(FIXTURES / agent).rglob("*.jsonl")]
    tasks = (Task(partial(LAYOUTS[agent].reader, file, 3), b"", 0) for file in files)
    return list(filter(None, map(read_slice, tasks)))

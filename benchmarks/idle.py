"""What runfall costs while nothing happens, with a subscriber as an open page is one."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora, opencode_db
from benchmarks.figures import Figure
from benchmarks.timing import idle_percent, resident_mb, wait_indexed
from runfall.agents import AGENTS
from runfall.demo.writers import WRITERS
from tests.support.server import Server

MANY_FILES = f"Idle CPU, {corpora.MANY_FILES:,} files"


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    full, bare = Server(scratch / "full", python=python), Server(scratch / "bare", python=python)
    _fill_default_homes(full.home)
    with full, bare:
        wait_indexed(full)
        with full.subscribe(status=1), bare.subscribe(status=1):
            with_files, without = idle_percent(full.process.pid, bare.process.pid)
        yield Figure(MANY_FILES, with_files, "%", max_ratio=1 / 3)
        yield Figure("Idle CPU, no agent installed", without, "%")
        resident = resident_mb(full.process.pid)
        yield Figure(f"Memory, idle, {corpora.MANY_FILES:,} files", resident, "MB")


def _fill_default_homes(user_home: Path) -> None:
    """Claude Code has the many files, and each other agent something to watch."""
    homes = {agent.name: agent.default_homes({}, user_home)[0] for agent in AGENTS}
    corpora.many_files(homes["claude-code"])
    opencode_db.build(homes["opencode"] / "opencode.db", size=2**20)
    for agent in AGENTS:
        if agent.name in WRITERS:
            writer = WRITERS[agent.name](homes[agent.name])
            writer.prompt("What does this project do?")
            writer.finish("It sells shoes.")

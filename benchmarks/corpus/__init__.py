"""A seeded Claude Code history of any size. Its shapes follow the format; no real session is in it."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus.transcript import Transcript
from benchmarks.corpus.work import work_until

DAY = 86_400
PROJECTS = ("shop", "billing", "ingest", "mobile", "infra", "docs", "search", "gateway", "mlpipe", "admin")
LARGEST_OTHER = 12e6  # bytes
_SECONDS_PER_BYTE = 0.003  # more than any session takes, so that each has ended by the day before


def write_history(home: Path, size: float, longest: float, now: float, seed: int = 1) -> None:
    """`size` bytes: a session of `longest` bytes, and others of log-normal sizes over the last month."""
    chance = random.Random(seed)
    written, goal, days_ago = 0, longest, 1.0
    while written < size:
        start = now - days_ago * DAY - goal * _SECONDS_PER_BYTE
        written += _write_session(home, chance, goal, start)
        goal, days_ago = min(LARGEST_OTHER, chance.lognormvariate(12, 1.4)), chance.uniform(1, 30)


def write_short_sessions(home: Path, count: int, now: float, seed: int = 1) -> None:
    chance = random.Random(seed)
    for number in range(count):
        session = Transcript(home, f"/srv/code/app{number % 200}", now - chance.uniform(1, 30) * DAY, chance)
        session.prompt("What does this project do?")
        session.finish(5)
        session.save()


def transcripts(home: Path) -> Iterator[Path]:
    return home.rglob("*.jsonl")


def _write_session(home: Path, chance: random.Random, size: float, start: float) -> int:
    (project,) = chance.choices(PROJECTS, [1 / rank for rank in range(1, len(PROJECTS) + 1)])
    session = Transcript(home, f"/srv/code/{project}", start, chance)
    work_until(session, size)
    return session.size + sum(child.size for child in session.children)

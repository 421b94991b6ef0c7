"""Small sessions whose answers are known: what is stuck, and where ten minutes went."""

from pathlib import Path
from random import Random

from benchmarks.corpus.calls import edit, grep, read, shell
from benchmarks.corpus.transcript import Transcript

NEEDLE = "proration_rules.py"  # in one call of the whole history


def plant_open_calls(home: Path, now: float) -> None:
    """At `now`, `npm run` has been open for 420 s, a subagent's `curl` for 360 s, `psql` for 240 s."""
    session = _begin(home, "shop", now - 430, "Get the checkout end-to-end tests green")
    session.step(4, read(session.chance, 1))
    session.step(5, shell(session.chance, None, "npm run test:e2e"))
    session.save()

    def probe(child: Transcript) -> bool:
        child.step(4, grep(child.chance, 1))
        child.step(4.9, shell(child.chance, None, "curl -N localhost:9000/hook"))
        return False

    session = _begin(home, "ingest", now - 375, "Audit the webhook retry logic")
    session.delegate(5, "Probe the webhook endpoint", probe)
    session.save()

    session = _begin(home, "infra", now - 245, "Apply the staging database migration")
    session.step(5, shell(session.chance, None, "psql -f migrate_0042.sql"))
    session.save()


def plant_ten_minutes(home: Path, start: float) -> None:
    """One run of 600 s: the model takes 175, the shell 275 and a subagent 150."""

    def profile(child: Transcript) -> bool:
        child.step(9, read(chance, 1))
        child.step(10, shell(chance, 125, "py-spy record -- make index"))
        return True

    session = _begin(home, "search", start, "Speed up the search indexer")
    chance = session.chance
    session.step(10, read(chance, 0.2), grep(chance, 1), shell(chance, 45, "make bench"))
    session.step(120, edit(chance, 0.1))
    session.step(9.9, shell(chance, 200, "pytest tests/ -x", failed=True))
    session.delegate(10, "Profile the tokenizer", profile)
    session.step(10, shell(chance, 30, "pytest tests/test_index.py"))
    session.finish(15)
    session.save()


def plant_needle(home: Path, start: float) -> None:
    session = _begin(home, "billing", start, "Customers are charged twice after a plan change")
    session.step(6, edit(session.chance, 0.1, f"{session.cwd}/src/plans/{NEEDLE}"))
    session.finish(5)
    session.save()


def _begin(home: Path, project: str, start: float, prompt: str) -> Transcript:
    session = Transcript(home, f"/srv/code/{project}", start, Random(prompt))
    session.prompt(prompt)
    return session

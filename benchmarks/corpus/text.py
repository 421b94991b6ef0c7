"""Filler that compresses about as real prose, code and logs do."""

import random
from functools import cache

NOUNS = """account adapter audit backoff batch buffer cache cart channel checkout client column config cursor
customer deadline digest event export feed filter gateway handler header index invoice job ledger lock
manifest metric migration order page parser payload policy pool queue quota record refund region report
request retry route schema session shard socket stream tenant token upload user webhook worker"""
VERBS = """add build check close collect compute decode drop encode fetch flush format load merge move open
parse read rename render reset resolve save scan send sort split sync trim update validate write"""

PROSE = (
    "The {n} {m} fails when the {o} is empty.",
    "I'll {v} the {n} first, then {w} the {o}.",
    "`{v}_{n}` is called twice for each {o}, which explains the duplicate {m}.",
    "Could you {v} the {n} {m} without touching the {o}?",
    "That leaves {k} callers that still {v} the {n}.",
    "After the {m} change the {n} takes {k} ms, so the {o} is not the cause.",
    "We should {v} each {n} before we {w} the {m}; otherwise the {o} goes stale.",
)
CODE = (
    "def {v}_{n}(self, {m}, {o}=None):",
    "    {n} = self.{v}_{m}({o}, limit={k})",
    "    if not {n}.{m}_id:",
    '        raise ValueError("cannot {v} {n}: {h}")',
    "",
    "    for {n} in {m}.{o}s:",
    "    return {{'{n}': {m}, '{o}': {k}}}",
    "    # {v} the {n} before the {m} — see #{k}",
    "from app.{n} import {v}_{m}",
)
LOG = (
    "tests/test_{n}.py::test_{v}_{m} PASSED",
    "INFO {n}.{m} {v} id={h} took {k}ms",
    "src/{n}/{m}.py:{k}: {o} = {v}_{m}()",
    "  ✓ {v}s the {n} ({k} ms)",
)
COMMANDS = (
    "pytest tests/test_{n}.py -q",
    "git diff --stat HEAD~{k}",
    "npm run {v}:{n}",
    "ruff check src/{n}",
)
PATHS = ("src/{n}/{v}_{m}.py",)
NAMES = ("{v}_{n}",)

_POOL_LINES = 10_000  # drawing from a pool is ten times faster than filling in each line


def lines(chance: random.Random, forms: tuple[str, ...], count: int = 1) -> str:
    return (" " if forms is PROSE else "\n").join(chance.choices(_pool(forms), k=count))


def about(chance: random.Random, median: int, most: int) -> int:
    return max(1, min(most, int(median * chance.lognormvariate(0, 1))))


@cache
def _pool(forms: tuple[str, ...]) -> list[str]:
    chance, nouns, verbs = random.Random(forms[0]), NOUNS.split(), VERBS.split()

    def fill(form: str) -> str:
        (n, m, o), (v, w) = chance.choices(nouns, k=3), chance.choices(verbs, k=2)
        return form.format(n=n, m=m, o=o, v=v, w=w, k=chance.randrange(2, 900), h=chance.randbytes(3).hex())

    return [fill(chance.choice(forms)) for _ in range(_POOL_LINES)]

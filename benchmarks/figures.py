"""A measured figure, and the table of them."""

import os
import platform
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import psutil


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> tuple[str, str, str]:
        """The figure, its target, and the verdict."""
        if self.at_most is not None:
            target, is_met = f"≤ {self.at_most:g}", self.value <= self.at_most
        elif self.at_least is not None:
            target, is_met = f"≥ {self.at_least:g}", self.value >= self.at_least
        else:
            return str(self), "", ""
        return str(self), f"{target} {self.unit}".strip(), "met" if is_met else "**missed**"

    def __str__(self) -> str:
        number = f"{self.value:,.0f}" if self.value >= 100 else f"{round(self.value, 2):.3g}"
        return f"{number} {self.unit}".strip()


class CpuTime(NamedTuple):
    """Of the whole machine, in seconds. Latencies follow what its host withholds."""

    used: float
    withheld: float

    @classmethod
    def now(cls) -> Self:
        times = psutil.cpu_times()
        return cls(times.user + times.nice + times.system + times.irq + times.softirq, times.steal)

    def withheld_since(self, before: Self) -> float:
        """As a share of all that was wanted."""
        withheld = self.withheld - before.withheld
        return withheld and withheld / (withheld + self.used - before.used)


def p95(values: Sequence[float]) -> float:
    """By nearest rank, so of fewer than 20 values it is the worst."""
    return sorted(values)[-1 - len(values) // 20]


def table(figures: Sequence[Figure], peer: str, peer_figures: Sequence[Figure]) -> str:
    """Markdown. The peer has a column only if it has figures."""
    theirs = {figure.measure: str(figure) for figure in peer_figures}
    rows = [["Measure", "runfall", "Target", "Verdict", peer], ["---"] * 5]
    rows += [[figure.measure, *figure.cells(), theirs.pop(figure.measure, "")] for figure in figures]
    rows += [[measure, "", "", "", value] for measure, value in theirs.items()]
    return "\n".join(f"| {' | '.join(row if peer_figures else row[:-1])} |" for row in rows)


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )

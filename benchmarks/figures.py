"""A measured figure, and the machine that it was measured on."""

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
    """Its target is `at_most` or `at_least` if given, and otherwise `max_ratio` times the release's."""

    measure: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    max_ratio: float = 1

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


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )

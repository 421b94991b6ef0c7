"""The figures of all rounds, and the table that compares today's with the release's."""

import math
from collections import defaultdict
from dataclasses import replace
from statistics import median

from benchmarks.figures import Figure

RELEASE, TODAY, PEER = "The release", "Today", "agentsview"


class Results:
    def __init__(self) -> None:
        # By measure, then by program, with one figure for each round.
        self._figures: dict[str, dict[str, list[Figure]]] = {}

    def add(self, program: str, figure: Figure) -> None:
        self._figures.setdefault(figure.measure, defaultdict(list))[program].append(figure)

    def table(self) -> str:
        """Markdown. The peer has a column only if it has figures."""
        header = ["Measure", RELEASE, TODAY, "Ratio", "Target", "Verdict", PEER]
        rows = [header, ["---"] * len(header)]
        rows += [[measure, *_cells(rounds)] for measure, rounds in self._figures.items()]
        has_peer = any(rounds[PEER] for rounds in self._figures.values())
        return "\n".join(f"| {' | '.join(row if has_peer else row[:-1])} |" for row in rows)


def _cells(rounds: dict[str, list[Figure]]) -> list[str]:
    release, today, peer = (_median(rounds[program]) for program in (RELEASE, TODAY, PEER))
    ratio = target = verdict = ""
    if release and today:
        ratio = f"{_ratio(today, release):.2f}{_spread(rounds[TODAY], rounds[RELEASE])}"
    if today and (release or today.at_most is not None):
        target, verdict = _judge(today, release or today)
    return [str(release or ""), str(today or ""), ratio, target, verdict, str(peer or "")]


def _median(figures: list[Figure]) -> Figure | None:
    return replace(figures[0], value=median(figure.value for figure in figures)) if figures else None


def _ratio(today: Figure, release: Figure) -> float:
    if today.value == release.value:
        return 1
    return today.value / release.value if release.value else math.inf


def _spread(today: list[Figure], release: list[Figure]) -> str:
    """The lowest and highest ratio of a round. It is left out if a failed round has broken the pairs."""
    if len(today) == 1 or len(today) != len(release):
        return ""
    ratios = list(map(_ratio, today, release))
    return f" ({min(ratios):.2f} to {max(ratios):.2f})"


def _judge(today: Figure, release: Figure) -> tuple[str, str]:
    """The target and the verdict. A figure can meet its target and still be worse than the release's."""
    is_worse = today.value > release.value
    if today.at_least is not None:
        target, is_met = f"≥ {today.at_least:g} {today.unit}", today.value >= today.at_least
        is_worse = today.value < release.value
    elif today.at_most is not None:
        target, is_met = f"≤ {today.at_most:g} {today.unit}", today.value <= today.at_most
    else:
        target, is_met = f"ratio ≤ {today.max_ratio:.2g}", _ratio(today, release) <= today.max_ratio
    return target, ("met" if is_met else "**missed**") + (", **worse**" if is_worse else "")

"""What the agent's process has said of itself, summed up: its state, its deaths and its pauses."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from runfall.timeline.items import ProcessReport, ProcessState
from runfall.timeline.sorted_list import FOREVER

_order = attrgetter("place", "ts", "id")


class Pause(NamedTuple):
    """A stretch in which the process waited for the person. Pauses sort by their end."""

    end_ts: int  # FOREVER while it lasts
    start_ts: int


class Death(NamedTuple):
    ts: int
    watched: bool  # the process was seen alive until then
    was_idle: bool


class ProcessHistory:
    def __init__(self, reports: Iterable[ProcessReport] = ()) -> None:
        self._replay(reports)

    def replace_report(self, old: ProcessReport | None, new: ProcessReport | None) -> set[Pause]:
        """Returns the pauses that came or went."""
        if new and not old and (not self.reports or _order(new) > _order(self.reports[-1])):
            return self._append(new)
        before = set(self.pauses)
        self._replay([each for each in self.reports if each is not old] + ([new] if new else []))
        return before ^ set(self.pauses)

    @property
    def waited_until(self) -> int:
        """When the last pause that is over ended."""
        return next((pause.end_ts for pause in reversed(self.pauses) if pause.end_ts != FOREVER), 0)

    def was_paused(self, start_ts: int, end_ts: int) -> bool:
        """Whether any pause lasted into this stretch."""
        first = bisect_left(self.pauses, (start_ts,))
        return first < len(self.pauses) and self.pauses[first].start_ts <= end_ts

    def _replay(self, reports: Iterable[ProcessReport]) -> None:
        self.state: ProcessState = "unknown"
        self.ts = 0  # since when it has been in that state
        self.waiting_for: str | None = None
        self.deaths: list[Death] = []
        self.pauses: list[Pause] = []
        self.reports: list[ProcessReport] = []
        for report in sorted(reports, key=_order):
            self._append(report)

    def _append(self, report: ProcessReport) -> set[Pause]:
        self.reports.append(report)
        changed: set[Pause] = set()
        if report.state == "gone":
            insort(self.deaths, Death(report.ts, report.watched, self.state == "idle"))
        elif (report.state, report.waiting_for) == (self.state, self.waiting_for):
            return changed
        if self.state == "waiting":
            self.pauses.pop()
            changed.add(Pause(max(self.ts, report.ts), self.ts))
        if report.state == "waiting":
            changed.add(Pause(FOREVER, report.ts))
        for pause in changed:
            insort(self.pauses, pause)
        self.state, self.ts, self.waiting_for = report.state, report.ts, report.waiting_for
        return changed

"""What is wrong with a source or an output, and the status that follows from it."""

import threading
from collections.abc import Hashable, Sequence
from itertools import chain, islice

from msgspec.structs import replace

from runfall.source import Problem, SourceState, SourceStatus

MAX_PROBLEMS = 50  # in one status


class ProblemError(Exception):
    """A failure, worded for the person who runs runfall. No part of it may hold a secret.

    `where` names the file or the address. A `transient` failure is expected to end by itself.
    """

    def __init__(self, cause: str, fix: str, *, where: str = "", transient: bool = False) -> None:
        super().__init__(f"{where}: {cause} {fix}" if where else f"{cause} {fix}")
        self.cause, self.fix, self.where, self.transient = cause, fix, where, transient

    @property
    def problem(self) -> Problem:
        return Problem(where=self.where, cause=self.cause, fix=self.fix)


class Health:
    """The problems of one source or output. Any thread may use it.

    There are three kinds, from the worst down:

    - `failure` stops the whole, as a refused login does. Assign it, and assign `None` on recovery.
    - A blocked part, such as one file or one session, cannot be read at all.
    - Skipped records were left out of a part that is otherwise read.

    A part is any hashable that the caller chooses. A status costs the same for any number of parts.
    """

    def __init__(self, name: str, location: str, agent: str | None = None) -> None:
        self.name, self.location, self.agent = name, location, agent
        self.failure: ProblemError | None = None
        self.skipped = 0  # records, in all parts
        self._blocked: dict[Hashable, Problem] = {}
        self._skips: dict[Hashable, Sequence[Problem]] = {}
        self._lock = threading.RLock()

    def block(self, part: Hashable, problem: Problem) -> None:
        """Notes that `part` cannot be read, until `unblock`."""
        with self._lock:
            self._blocked[part] = problem

    def unblock(self, part: Hashable) -> None:
        with self._lock:
            self._blocked.pop(part, None)

    def skip(self, part: Hashable, problem: Problem) -> None:
        """Adds `problem.count` skipped records to those of `part`. The latest wording is kept."""
        with self._lock:
            before = sum(each.count for each in self._skips.get(part, ()))
            self.set_skipped(part, [replace(problem, count=before + problem.count)])

    def set_skipped(self, part: Hashable, problems: Sequence[Problem]) -> None:
        """Replaces the skipped records of `part`, for a caller that keeps its counts in a checkpoint."""
        with self._lock:
            self.skipped -= sum(each.count for each in self._skips.pop(part, ()))
            self.skipped += sum(each.count for each in problems)
            if problems:
                self._skips[part] = problems

    def clear(self, part: Hashable) -> None:
        """Drops all problems of `part`."""
        self.unblock(part)
        self.set_skipped(part, ())

    def status(
        self, state: SourceState = "ok", detail: str = "", fix: str | None = None, *, readable: bool = True
    ) -> SourceStatus:
        """The caller's own view of how it is doing, made worse by the problems.

        A `failure` replaces the state, the detail and the fix. Other problems turn `ok` into `warning`, or
        into `error` if nothing is `readable`. Without a `detail`, the first problem gives detail and fix.
        """
        with self._lock:
            everything = chain(self._blocked.values(), chain.from_iterable(self._skips.values()))
            problems, blocked, skipped = (
                list(islice(everything, MAX_PROBLEMS)),
                len(self._blocked),
                self.skipped,
            )
        if failure := self.failure:
            state, detail, fix = "connecting" if failure.transient else "error", failure.cause, failure.fix
        elif problems:
            if state == "ok":
                state = "warning" if readable else "error"
            if not detail:
                detail, fix = _summary(problems[0], blocked, skipped), problems[0].fix
        return SourceStatus(
            name=self.name,
            agent=self.agent,
            location=self.location,
            state=state,
            detail=detail,
            fix=fix,
            skipped=skipped,
            problems=problems,
        )


def _summary(first: Problem, blocked: int, skipped: int) -> str:
    if not blocked:
        return f"{skipped:,} skipped. {first.cause}"
    others = f" and {blocked - 1:,} more" if blocked > 1 else ""
    return f"Cannot read {first.where}{others}. {first.cause}"

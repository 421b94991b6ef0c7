"""What an OpenCode source says of itself."""

from pathlib import Path

from runfall.agents.opencode.cursor import Flaws
from runfall.agents.opencode.storage import Storage
from runfall.source import Problem, SourceStatus
from runfall.tail import access, skips, verdict
from runfall.tail.sqlite import DatabaseError
from runfall.text import path_text


class Report:
    """All that is wrong at present, by storage and session. The session `None` is the storage itself."""

    def __init__(self, path: Path) -> None:
        self.root_error: OSError | None = None
        self.strange: list[Path] = []
        self._path = path
        self._failures: dict[tuple[Storage, str | None], Problem] = {}
        self._flaws: dict[tuple[Storage, str | None], Flaws] = {}
        self._sizes: list[int] = []
        self._sessions = 0

    def fail(self, storage: Storage, session: str | None, error: Exception) -> None:
        if isinstance(error, DatabaseError):
            problem = error.problem
        else:
            problem = access.problem(str(getattr(error, "filename", None) or storage.path), error)
        problem.where += f" ({session})" if session else ""
        self._failures[storage, session] = problem

    def note(self, storage: Storage, session: str | None, flaws: Flaws) -> None:
        """It was read, but for `flaws`."""
        self._failures.pop((storage, session), None)
        if flaws:
            self._flaws[storage, session] = flaws
        else:
            self._flaws.pop((storage, session), None)

    def forget(self, storage: Storage) -> None:
        for owner, session in [*self._failures, *self._flaws]:
            if owner is storage:
                self.note(storage, session, {})

    def fill(self, status: SourceStatus, storages: list[Storage], unread: int) -> None:
        """Adds the figures, and makes the state worse where there is reason to."""
        if isinstance(self.root_error, FileNotFoundError) and not self._path.is_symlink():
            verdict.missing(status)
            return
        blocked = [*self._root_problems(), *(p for each in storages for p in each.problems)]
        blocked += self._failures.values()
        skipped = [
            skips.problem(Path(f"{storage.path} ({session})"), reason, times=count)
            for (storage, session), flaws in self._flaws.items()
            for reason, count in flaws.items()
        ]
        sessions = self._count_sessions(storages)
        status.formats = list(dict.fromkeys(name for storage in storages for name in storage.formats))
        status.skipped = sum(problem.count for problem in skipped)
        if blocked or skipped:
            verdict.sum_up(status, blocked + skipped, blocked=len(blocked), readable=bool(sessions))
        elif sessions:
            left = f", {min(unread, sessions):,} still to read" if unread else ""
            status.detail = f"{verdict.counted(sessions, 'session')}{left}."
        else:
            status.detail = verdict.NO_SESSIONS

    def _count_sessions(self, storages: list[Storage]) -> int:
        """Copies count once. This is asked after every poll, so it is worked out only when it may differ."""
        sizes = [len(storage.updated) for storage in storages]
        if sizes != self._sizes:
            self._sizes = sizes
            self._sessions = len({each for storage in storages for each in storage.updated})
        return self._sessions

    def _root_problems(self) -> list[Problem]:
        if self.root_error:
            return [access.problem(str(self._path), self.root_error)]
        if not self.strange:
            return []
        names = ", ".join(path_text(path.relative_to(self._path)) for path in self.strange[:5])
        return [verdict.unknown_shape(self._path, f"It holds {names}")]

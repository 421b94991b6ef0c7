"""What a folder source says of itself."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from runfall.source import Problem, SourceStatus
from runfall.tail import access, verdict
from runfall.tail.reader import UNKNOWN_FORMAT
from runfall.tail.tracked import Tracked
from runfall.tail.tree import Folder, Tree
from runfall.tail.verdict import MAX_PROBLEMS


class Report:
    """Running totals, so that a status costs the same for any number of files."""

    def __init__(self) -> None:
        self.failures: dict[Tracked, Problem] = {}  # files that cannot be read at all
        self._skips: dict[Tracked, Sequence[Problem]] = {}
        self._formats: Counter[str] = Counter()
        self._files = self._skipped = self._size = self.unread_bytes = 0

    def include(self, file: Tracked) -> None:
        self._count(file, 1)
        if file.checkpoint.problems:
            self._skips[file] = file.checkpoint.problems

    def exclude(self, file: Tracked) -> None:
        """Call this before a file's figures change, and `include` after."""
        self._count(file, -1)
        self._skips.pop(file, None)

    def _count(self, file: Tracked, sign: int) -> None:
        self._files += sign
        self._formats[file.checkpoint.format or file.format] += sign
        self._size += sign * file.size
        self.unread_bytes += sign * file.unread_bytes
        self._skipped += sign * sum(problem.count for problem in file.checkpoint.problems)

    def fill(self, status: SourceStatus, path: Path, tree: Tree) -> None:
        """Adds the figures, and makes the state worse where there is reason to."""
        status.formats = sorted(name for name, count in self._formats.items() if name and count)
        status.skipped = self._skipped
        status.bytes_total, status.bytes_read = self._size, self._size - self.unread_bytes
        blocked = [
            *chain.from_iterable(tree.problems.values()),
            *islice(self.failures.values(), MAX_PROBLEMS),
        ]
        count = len(self.failures) + sum(map(len, tree.problems.values()))
        foreign = self._formats[UNKNOWN_FORMAT]
        readable = self._files > len(self.failures) + foreign
        if foreign and not readable:  # beside real sessions, a stray file is no problem
            blocked.append(verdict.unknown_shape(path, "None of its records is one that this agent writes"))
            count += 1
        if tree.root is None:
            _explain_root(status, path, tree.root_error)
        elif problems := [*blocked, *chain(*islice(self._skips.values(), MAX_PROBLEMS))]:
            verdict.sum_up(status, problems, blocked=count, readable=readable)
        elif not self._files and isinstance(tree.root, Folder) and status.state == "ok":
            status.detail = verdict.NO_SESSIONS
        else:
            strays = f", {foreign:,} of them of an unknown shape" if foreign else ""
            status.detail = f"{verdict.counted(self._files, 'file')}{strays}."


def _explain_root(status: SourceStatus, path: Path, error: OSError | None) -> None:
    if error is None:
        status.state, status.detail = "error", "This is not a file that the agent writes."
        status.fix = "Name the agent's home folder, a folder in it, or one transcript."
    elif isinstance(error, FileNotFoundError | NotADirectoryError) and not path.is_symlink():
        verdict.missing(status)
    else:
        problem = access.problem(str(path), error)
        status.state, status.detail, status.fix = "error", problem.cause, problem.fix

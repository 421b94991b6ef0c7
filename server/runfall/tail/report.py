"""What a folder source says of itself."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from runfall.source import Problem, SourceStatus
from runfall.tail import access
from runfall.tail.tracked import Tracked
from runfall.tail.tree import Folder, Tree

_MAX_PROBLEMS = 50


class Report:
    """Running totals, so that a status costs the same for any number of files."""

    def __init__(self) -> None:
        self.failures: dict[Tracked, Problem] = {}  # files that cannot be read at all
        self._skips: dict[Tracked, Sequence[Problem]] = {}
        self._formats: Counter[str] = Counter()
        self._files = self._skipped = self._size = self._unread = 0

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
        self._unread += sign * file.unread_bytes
        self._skipped += sign * sum(problem.count for problem in file.checkpoint.problems)

    def fill(self, status: SourceStatus, path: Path, tree: Tree) -> None:
        """Adds the figures, and makes the state worse where there is reason to."""
        status.formats = sorted(name for name, count in self._formats.items() if name and count)
        status.skipped = self._skipped
        status.bytes_total, status.bytes_read = self._size, self._size - self._unread
        blocked = chain(chain.from_iterable(tree.problems.values()), self.failures.values())
        status.problems = list(
            islice(chain(blocked, *islice(self._skips.values(), _MAX_PROBLEMS)), _MAX_PROBLEMS)
        )
        if tree.root is None:
            _explain_root(status, path, tree.root_error)
        elif tree.problems or self.failures:
            count = len(self.failures) + sum(map(len, tree.problems.values()))
            first = status.problems[0]
            if status.state == "ok":
                status.state = "warning" if self._files > len(self.failures) else "error"
            others = f" and {count - 1:,} more" if count > 1 else ""
            status.detail, status.fix = f"Cannot read {first.where}{others}. {first.cause}", first.fix
        elif status.problems:
            if status.state == "ok":
                status.state = "warning"
            first = status.problems[0]
            status.detail, status.fix = f"{self._skipped:,} skipped. {first.cause}", first.fix
        elif not self._files and isinstance(tree.root, Folder) and status.state == "ok":
            status.detail = "No sessions here yet."
        else:
            status.detail = f"{self._files:,} file{'' if self._files == 1 else 's'}."


def _explain_root(status: SourceStatus, path: Path, error: OSError | None) -> None:
    if error is None:
        status.state, status.detail = "error", "This is not a file that the agent writes."
        status.fix = "Name the agent's home folder, a folder in it, or one transcript."
    elif isinstance(error, FileNotFoundError | NotADirectoryError) and not path.is_symlink():
        status.state, status.detail = "missing", "It does not exist. It is read as soon as it does."
        status.fix = "If the agent keeps its data elsewhere, name that folder. In Docker, mount it."
    else:
        problem = access.problem(str(path), error)
        status.state, status.detail, status.fix = "error", problem.cause, problem.fix

"""Which calls of a run keep failing."""

from collections.abc import Iterator
from itertools import takewhile

from runfall.model import Call
from runfall.timeline.sorted_list import toggle

LOOP_FAILURES = 3


class Streaks:
    def __init__(self) -> None:
        self._tries: dict[str, list[tuple[int, str, bool]]] = {}  # place, call, failed; by signature
        self._writes: list[tuple[int, str]] = []  # that succeeded
        self._suspects: set[str] = set()  # signatures that may have a streak

    def toggle(self, call: Call, signature: str, present: bool) -> None:
        if call.status not in ("ok", "error"):
            return
        tries = self._tries.setdefault(signature, [])
        toggle(tries, (call.index, call.id, call.status == "error"), present)
        if len(tries) >= LOOP_FAILURES:
            self._suspects.add(signature)
        if call.status == "ok" and call.family == "write":
            toggle(self._writes, (call.index, call.id), present)
            if not present:
                self._suspects.update(self._tries)

    def loops(self) -> Iterator[list[str]]:
        """The failures of each call that has had no success and no change to a file since, latest first."""
        last_write = self._writes[-1] if self._writes else (-1, "")
        for signature in sorted(self._suspects):
            streak = takewhile(lambda each: each[2] and each > last_write, reversed(self._tries[signature]))
            call_ids = [call_id for _, call_id, _ in streak]
            if len(call_ids) >= LOOP_FAILURES:
                yield call_ids
            else:
                self._suspects.remove(signature)

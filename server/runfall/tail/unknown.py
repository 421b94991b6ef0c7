"""Counts what decoders do not know, so that a change in an agent's format is noticed."""

from collections import Counter
from collections.abc import Iterable, Sequence

from runfall.events import Event, Unknown, UnknownKind
from runfall.prepared import PreparedEvents, split_unknown
from runfall.source import UnknownCount

MAX_NAMES = 50  # in one checkpoint or status; a file's further names are counted together
OTHERS = "(others)"
_NAME_CHARS = 60


class UnknownTally:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, UnknownKind, str]] = Counter()

    def note(self, unknown: Unknown) -> None:
        key = (str(unknown.release)[:_NAME_CHARS], unknown.kind, str(unknown.name)[:_NAME_CHARS])
        has_room = key in self._counts or len(self._counts) < MAX_NAMES - 1
        self._counts[key if has_room else ("", "record", OTHERS)] += 1

    def add(self, counts: Iterable[UnknownCount], sign: int = 1) -> None:
        for each in counts:
            self._counts[each.release, each.kind, each.name] += sign * each.count

    def most_frequent(self) -> list[UnknownCount]:
        ranked = sorted((-count, key) for key, count in self._counts.items() if count > 0)
        return [
            UnknownCount(release=release, kind=kind, name=name, count=-negated)
            for negated, (release, kind, name) in ranked[:MAX_NAMES]
        ]


def take_unknown(
    events: Sequence[Event], before: tuple[UnknownCount, ...]
) -> tuple[Sequence[Event], tuple[UnknownCount, ...]]:
    """Returns `events` without their `Unknown`s, and the counts `before` with those added."""
    known: Sequence[Event]
    if isinstance(events, PreparedEvents):
        known, found = events, events.prepared.unknown
    else:
        known, found = split_unknown(events)
    if not found:
        return events, before
    tally = UnknownTally()
    tally.add(before)
    for unknown in found:
        tally.note(unknown)
    return known, tuple(tally.most_frequent())

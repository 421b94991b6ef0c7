"""Removes what an older reader made of a session, once a newer one has read the same records.

An item that the newer reader makes again replaces the older one at once. This sweeps up the rest. Part of a
session may exist only in the store, so the sweep goes by the ranges of places that were read again.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from runfall import ids
from runfall.timeline import placement
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import (
    Approval,
    CallItem,
    Copyable,
    ProcessReport,
    SessionItem,
    Sighting,
    Spawn,
    Text,
    Turn,
)
from runfall.timeline.parts import BatchPart
from runfall.timeline.session import CachedSession, Reread
from runfall.timeline.sorted_list import FOREVER

Outdated = Copyable | Turn
Range = tuple[int, int]


def note(cache: SessionCache, session: CachedSession, part: BatchPart, stream: str) -> None:
    """Notes how far the current reader has read a session that holds items of another."""
    facts, version = session.facts, cache.reader_version(session.facts.agent)
    if facts.reread is None or facts.reread.version != version:
        facts.reread = Reread(version)
    facts.reread.extent.include(part.extent)
    ranges, key = facts.reread.ranges, ids.digest(stream)
    if part.span and (cache.step.reread or key in ranges):
        places = (*part.span, *ranges.get(key, ()))
        ranges[key] = min(places), max(places)


def sweep(cache: SessionCache, session: CachedSession) -> None:
    """Call this when all of the session that still exists has been read."""
    facts, reread = session.facts, session.facts.reread
    if reread is None or not reread.ranges:
        return
    outdated = _outdated(cache, session, reread.version)
    kept = _kept(cache, session, outdated, sorted(reread.ranges.values()), reread.version)
    for item in outdated:
        if item.id not in kept:
            _drop(cache, session, item, reread.version)
    reread.ranges = {}
    if kept:
        return
    for other in list(session.items.values()):
        if other.version != reread.version and not _outlives_reread(cache, other, reread.version):
            placement.replace_session_item(cache, session, other, None)
    facts.version, facts.extent, facts.reread = reread.version, reread.extent, None
    facts.heard_ts = min(facts.heard_ts, facts.extent.last_ts)
    cache.touch(session).reordered = True


def _outdated(cache: SessionCache, session: CachedSession, version: int) -> list[Outdated]:
    """Turns come last, so that the items in a run that goes are not moved first."""
    stored = [
        (each.item.id, kind)
        for kind in get_args(Copyable)
        for each in cache.loader.outdated(kind, session.id, version)
    ]
    cache.prefetch(session, stored)
    current = (cache.find(session, item_id, kind) for item_id, kind in stored)
    items: list[Outdated] = [*(each.item for each in current if each), *session.turns[1:]]
    return [item for item in items if item.version != version]


def _kept(
    cache: SessionCache, session: CachedSession, outdated: list[Outdated], ranges: list[Range], version: int
) -> set[str]:
    """The ids of the outdated items whose records are gone."""
    gaps: dict[int, list[Outdated]] = defaultdict(list)
    for item in outdated:
        place = _outdated_place(item, version)
        if not any(first <= place <= last for first, last in ranges):
            gaps[bisect_right(ranges, (place,))].append(item)
    kept = {item.id for items in gaps.values() if _holds_work(items) for item in items}

    # An agent may delete the records of a run that the person has undone.
    outdated_ids = {item.id for item in outdated}
    for turn in session.turns:
        if turn.id in outdated_ids and session.is_undone(turn):
            contents = cache.contents(session, cache.run(session, turn.id))
            if contents.items.keys() <= outdated_ids:
                kept.add(turn.id)
                others = (item for item in outdated if not isinstance(item, Turn))
                kept.update(item.id for item in others if session.run_id_of(item) == turn.id)
    return kept


def _outdated_place(item: Outdated, version: int) -> int:
    """A call's result can be in a file that is gone while its start is read again."""
    if isinstance(item, CallItem) and item.start and item.result and item.start.version == version:
        return item.result.place
    return item.place


def _holds_work(items: Sequence[Outdated]) -> bool:
    """Whether these items, which lie outside all that was read again, have a call or an answered turn.

    If so, their records are gone. Anything less is taken for records that the newer reader leaves out.
    """
    first_turn = min((item.place for item in items if isinstance(item, Turn)), default=FOREVER)
    return any(
        isinstance(item, CallItem)
        or (isinstance(item, Text) and item.role in ("assistant", "thinking") and item.place >= first_turn)
        for item in items
    )


def _outlives_reread(cache: SessionCache, item: SessionItem, version: int) -> bool:
    """No file holds what was seen of a process. A spawn may come from a subagent's files that are gone."""
    if isinstance(item, Spawn) and item.children and (child := cache.session(item.children[0])):
        return child.facts.version != version and child.facts.reread is None
    if isinstance(item, Approval):
        return item.ground == "observed"
    return isinstance(item, ProcessReport | Sighting)


def _drop(cache: SessionCache, session: CachedSession, item: Outdated, version: int) -> None:
    if isinstance(item, Turn):
        placement.replace_session_item(cache, session, item, None)
        return
    rest = None
    if isinstance(item, CallItem):
        start = item.start if item.start and item.start.version == version else None
        result = item.result if item.result and item.result.version == version else None
        rest = replace(item, version=version, start=start, result=result) if start or result else None
    stored = cache.find(session, item.id, type(item))
    assert stored is not None
    placement.replace_copyable(cache, session, stored, rest)

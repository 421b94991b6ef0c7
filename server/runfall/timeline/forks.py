"""Makes history that a fork copied count once.

Every session keeps all the items that it has read. Sessions that share history form a group, ranked by their
claim to it, and an item is hidden as a copy while a better-ranked member has it too. So the order of reading
does not matter, and a fork shows the shared history again when its origin is removed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from runfall import ids
from runfall.timeline import placement
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import Copyable, Request
from runfall.timeline.session import PRELUDE, CachedSession
from runfall.timeline.sorted_list import FOREVER

Suffixes = Mapping[str, type[Copyable]]


def dedupe(cache: SessionCache) -> None:
    step = cache.step
    for session in dict.fromkeys((*step.retimed, *step.related)):
        if session in step.related or _has_new_relative(cache, session):
            _regroup(cache, session)
        elif session.facts.fork_group:
            _set_group(cache, _members(cache, session))
    grouped = [each for each in step.sessions.values() if each.facts.fork_group]
    placed: defaultdict[str, dict[str, type[Copyable]]] = defaultdict(dict)
    for item_id, kind in step.placed.items() if grouped else ():
        placed[ids.session_of(item_id)][ids.suffix_of(item_id)] = kind
    for session in grouped:
        suffixes = placed[session.id]
        if session in step.moved_from:
            suffixes |= _suffixes(cache, session, [Request], step.moved_from[session])
        if suffixes:
            _mark_copies(cache, _members(cache, session), suffixes)


def _members(cache: SessionCache, session: CachedSession) -> list[CachedSession]:
    return [member for member in map(cache.session, session.facts.fork_group) if member]


def _has_new_relative(cache: SessionCache, session: CachedSession) -> bool:
    relatives = _sharing_prompts(cache, session, cache.step.prompts[session])
    group = set(session.facts.fork_group)
    return any(each.id not in group for each in relatives)


def _sharing_prompts(
    cache: SessionCache, session: CachedSession, keys: Iterable[str]
) -> Iterator[CachedSession]:
    """Subagents that were given the same prompt at once are no forks, so only top-level sessions count."""
    for link_key in () if session.parent_id else keys:
        for other, _ in cache.linked(link_key):
            if other is not session and not other.parent_id and other.facts.agent == session.facts.agent:
                yield other


def _regroup(cache: SessionCache, session: CachedSession) -> None:
    """Works out the session's group anew, and the groups of those that have left it."""
    left, done = [session.id], set[str]()
    for session_id in left:  # it grows meanwhile
        if session_id not in done and (first := cache.session(session_id)):
            group = _connected(cache, first)
            done.update((session_id, *(each.id for each in group)))
            left += sorted(set[str]().union(*(each.facts.fork_group for each in (first, *group))) - done)
            _set_group(cache, group)


def _connected(cache: SessionCache, session: CachedSession) -> list[CachedSession]:
    group = [] if session.is_forgotten else [session]
    found = {session}
    searched: set[tuple[str, str]] = set()
    for member in group:  # it grows meanwhile
        keys = {turn.link_key for turn in member.turns if turn.link_key} if not member.parent_id else set()
        relatives = [
            *filter(None, map(cache.session, sorted(member.origins))),
            *(fork for fork, _ in cache.linked(member.id)),
            *_sharing_prompts(
                cache, member, (key for key in keys if (member.facts.agent, key) not in searched)
            ),
        ]
        searched.update((member.facts.agent, key) for key in keys)
        group += [each for each in dict.fromkeys(relatives) if each not in found and not each.is_forgotten]
        found.update(relatives)
    return group


def _set_group(cache: SessionCache, members: list[CachedSession]) -> None:
    members = _ranked(members)
    group = [each.id for each in members] if len(members) > 1 else []
    if all(each.facts.fork_group == group for each in members):
        return
    # If sessions have only joined, nothing changes for an item that none of them has.
    former = max((each.facts.fork_group for each in members), key=len)
    settled = set(former)
    if list(filter(settled.__contains__, group)) != former:
        settled.clear()
    suffixes: dict[str, type[Copyable]] = {}
    for member in members:
        member.facts.fork_group = group
        cache.touch(member)
        if member.id not in settled:
            suffixes |= _suffixes(cache, member, get_args(Copyable), 0)
    _mark_copies(cache, members, suffixes)


def _ranked(members: list[CachedSession]) -> list[CachedSession]:
    """A named origin comes before its fork. Otherwise the older comes first, then the first to diverge."""
    left = sorted(
        members, key=lambda each: (each.facts.extent.created_ts or 0, [t.ts for t in each.turns], each.id)
    )
    ranked, left_ids = [], {each.id for each in left}
    while left:
        best = next((each for each in left if not each.origins & left_ids), left[0])
        ranked.append(best)
        left.remove(best)
        left_ids.remove(best.id)
    return ranked


def _suffixes(
    cache: SessionCache, session: CachedSession, kinds: Iterable[type[Copyable]], first: int
) -> dict[str, type[Copyable]]:
    """Of the session's stored items from the place `first` on. Those of this step are in `step.placed`."""
    return {
        ids.suffix_of(each.item.id): kind
        for kind in kinds
        for each in cache.loader.items_between(kind, session.id, first, FOREVER)
    }


def _mark_copies(cache: SessionCache, members: list[CachedSession], suffixes: Suffixes) -> None:
    seen_in: dict[str, set[str]] = {}  # for each suffix, the runs of better-ranked members that have it
    for member in members:
        cache.prefetch(member, ((member.id + suffix, kind) for suffix, kind in suffixes.items()))
        for suffix, kind in suffixes.items():
            if found := cache.find(member, member.id + suffix, kind):
                run, runs = ids.suffix_of(member.run_id_of(found.item)), seen_in.setdefault(suffix, set())
                # Keys can repeat once two sessions have diverged. A copy can begin in the middle of a run.
                is_copy = bool(runs) and (run in runs or run == PRELUDE or PRELUDE in runs)
                runs.add(run)
                if is_copy != found.is_copy:
                    placement.replace_copyable(cache, member, found, found.item, is_copy)

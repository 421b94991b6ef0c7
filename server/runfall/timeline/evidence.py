"""What a session's surroundings say about whether its work is over."""

from msgspec import Struct

from runfall import ids
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import TaskEnd
from runfall.timeline.session import CachedSession, Ending
from runfall.timeline.sorted_list import FOREVER


class Evidence(Struct, frozen=True):
    lineage: list[CachedSession]
    releases: list[Ending]  # a parent had its answer
    deaths: list[Ending]  # its process, or one above it, was found dead
    superseded_before: int  # the place of the last turn in which the model has spoken
    alive: bool

    @classmethod
    def gather(cls, cache: SessionCache, session: CachedSession) -> "Evidence":
        lineage = cache.lineage(session)
        # A process at rest says nothing of a subagent that an earlier process left behind.
        vouchers = (each for each in lineage[1:] if each.process.state != "idle")
        releases = (_release(cache, call_id) for call_id in session.facts.launchers)
        return cls(
            lineage=lineage,
            releases=sorted(filter(None, releases)),
            deaths=sorted(
                Ending(death.ts, "interrupted", death.watched and not (each is session and death.was_idle))
                for each in lineage
                for death in each.process.deaths
            ),
            superseded_before=session.turns[session.index_at(session.facts.extent.spoke_place)].place,
            alive=any(cache.is_alive(each) for each in (session, *vouchers)),
        )

    @property
    def endings(self) -> list[Ending]:
        return self.releases + self.deaths

    def ending_between(self, first_ts: int, before_ts: int = FOREVER) -> Ending | None:
        """Word from outside that work begun by `first_ts` is over. A release outranks a death."""
        return next((each for each in self.endings if first_ts <= each.ts < before_ts), None)

    def died_since(self, ts: int) -> bool:
        return bool(self.deaths) and self.deaths[-1].ts >= ts


def task_end(lineage: list[CachedSession], task: str) -> TaskEnd | None:
    """The end of background work may be told to a session above, unless that has a task of the same name."""
    told = (each for each in lineage if each is lineage[0] or task not in each.launches)
    return next(filter(None, (each.task_end(task) for each in told)), None)


def _release(cache: SessionCache, call_id: str) -> Ending | None:
    parent = cache.session(ids.session_of(call_id))
    call = cache.find_call(parent, call_id) if parent else None
    if parent is None or call is None or call.result is None:
        return None
    result = call.result
    if result.task:
        end = task_end(cache.lineage(parent), result.task)
        return Ending(end.ts, end.status) if end else None
    return Ending(result.ts, "interrupted" if result.status == "denied" else result.status)

"""What a session's surroundings say about whether its work is over."""

from dataclasses import dataclass

from runfall import ids
from runfall.timeline.facts import Ending
from runfall.timeline.records import SessionRecord
from runfall.timeline.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Evidence:
    lineage: list[SessionRecord]
    gone_ts: int  # its process, or one above it, was found dead
    releases: list[Ending]  # the parent had its answer
    superseded_before: int  # the place of the last turn in which the model has spoken
    alive: bool

    @classmethod
    def gather(cls, space: Workspace, session: SessionRecord) -> "Evidence":
        lineage = space.lineage(session)
        # A process at rest says nothing of a subagent that an earlier process left behind.
        vouchers = (each for each in lineage[1:] if each.facts.process.state in ("busy", "waiting"))
        releases = (_release(space, call_id) for call_id in session.facts.launchers)
        return cls(
            lineage=lineage,
            gone_ts=max(each.facts.gone_ts for each in lineage),
            releases=[release for release in releases if release],
            superseded_before=session.turn_at(session.facts.spoke_place).place,
            alive=any(each.id in space.alive for each in (session, *vouchers)),
        )

    def ending_after(self, ts: int) -> Ending | None:
        """The first word from outside that work begun at `ts` is over."""
        later = [release for release in self.releases if release.ts >= ts]
        if later:
            return min(later, key=lambda release: release.ts)
        return Ending(self.gone_ts, "interrupted") if self.gone_ts >= ts else None


def task_end(lineage: list[SessionRecord], task: str) -> Ending | None:
    """The end of background work may be told to any session above the one that began it."""
    return next(filter(None, (each.facts.task_ends.get(task) for each in lineage)), None)


def _release(space: Workspace, call_id: str) -> Ending | None:
    parent = space.session(ids.session_of(call_id))
    found = parent and space.find_call(parent, call_id)
    answer = found[1].facts.answer if found else None
    if parent is None or answer is None:
        return None
    if answer.task:
        return task_end(space.lineage(parent), answer.task)
    return Ending(answer.ts, answer.status if answer.status in ("ok", "error") else "interrupted")

"""The work that a person asked for is over, well or badly."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from runfall.model import Alert, RunStatus
from runfall.timeline.alerts.died import ended_by_death
from runfall.timeline.alerts.rule import Rule, plain_error
from runfall.timeline.bodies import one_line
from runfall.timeline.items import Text, Turn
from runfall.timeline.run import CachedRun

TEXT_CHARS = 300
WAKE_MS = 2_000  # from the end of background work to the turn that it wakes
FIRST_WORD_MS = 60_000  # from that turn's start to its first word


class YourTurn(Rule):
    status: ClassVar[RunStatus]

    def find(self) -> Iterator[Alert]:
        cache, session = self.cache, self.session
        is_at_work = bool(session.facts.open_runs) or cache.indexing
        is_raised = any(alert.kind == self.kind for alert in session.alerts.values())
        if session.parent_id or (is_at_work and not is_raised):
            return
        turns = self._asked_turns()
        runs = (cache.run(session, session.run_ids[turn.id]) for turn in reversed(turns))
        run = next((each for each in runs if each.row), None)  # a turn can be woken and do nothing
        if not (run and run.row and run.row.status == self.status and self.is_recent(run)):
            return
        if run.row.undone or ended_by_death(session, run.row):
            return
        if self._works_in_background(turns[0], is_raised=is_raised):
            return
        over_ts = max(run.row.end_ts, session.facts.background_end_ts)
        index = cache.contents(session, run).index
        may_wake = over_ts > run.row.end_ts or index.last_subagent_end() >= over_ts
        if may_wake and not self.has_come(over_ts + WAKE_MS):
            return
        if session.run_ids[turns[-1].id] != run.id and not self.has_come(turns[-1].ts + FIRST_WORD_MS):
            return
        alert = self.alert(self._key(run, turns), run.row, self.text(run), over_ts)
        if alert.id in session.alerts or not is_at_work:  # a heartbeat does not end it
            yield alert

    @abstractmethod
    def text(self, run: CachedRun) -> str: ...

    def _key(self, run: CachedRun, turns: list[Turn]) -> str:
        """A run that goes on with a turn or a call ends anew. A reply that is read late changes nothing."""
        contents = self.cache.contents(self.session, run)
        calls = (item_id for _, item_id in reversed(contents.order) if item_id in contents.index.calls)
        last_turn = next(turn for turn in reversed(turns) if self.session.run_ids[turn.id] == run.id)
        return f"{last_turn.id} {next(calls, '')}"

    def _asked_turns(self) -> list[Turn]:
        """The turn of the person's last prompt, and those that the end of its background work woke."""
        woken: list[Turn] = []
        oldest_ts = self.cache.step.now - self.cache.settings.stale_after_ms
        for turn in reversed(self.session.turns):
            if turn.prompted and turn.by_person:
                return [turn, *reversed(woken)]
            if turn.prompted:  # a heartbeat or the like: what came after it is not the person's
                woken.clear()
            elif turn.task:
                woken.append(turn)
            if not woken and turn.ts < oldest_ts:
                break
        return []

    def _works_in_background(self, prompt: Turn, *, is_raised: bool) -> bool:
        """A server never ends, so it does not count. Work that cannot be observed does."""
        cache, session = self.cache, self.session
        for call_id in session.facts.background:
            if is_raised and self.awaits_first_look(call_id):  # it was a server before the restart
                continue
            call, seen = cache.find_call(session, call_id), cache.observations.get(call_id)
            if call and call.place >= prompt.place and not (seen and seen.activity == "listening"):
                return True
        return False


class Finished(YourTurn):
    kind = "finished"
    status = "ok"

    def text(self, run: CachedRun) -> str:
        cache = self.cache
        contents = cache.contents(self.session, run)
        items = (contents.items[item_id] for _, item_id in reversed(contents.order))
        reply = next((each for each in items if type(each) is Text and each.role == "assistant"), None)
        if reply is None:
            return "Finished"
        unstored = cache.step.bodies.get(reply.id)
        start = unstored.content.decode() if unstored else cache.loader.text_start(reply.id, 4 * TEXT_CHARS)
        return f"Finished: {one_line(start, TEXT_CHARS)}"


class Failed(YourTurn):
    kind = "failed"
    status = "error"

    def text(self, run: CachedRun) -> str:
        error = run.row and run.row.error
        return f"Failed: {one_line(plain_error(error), TEXT_CHARS)}" if error else "Failed"

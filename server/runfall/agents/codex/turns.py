"""Decodes turn markers, prompts and messages. Codex records its turns, so it needs no `TurnTracker`."""

import zlib
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from runfall.agents.codex import goals, subagents, texts
from runfall.agents.codex.records import Message, TurnMarker
from runfall.agents.codex.thread import Thread
from runfall.events import Event, Outcome, Prompted, Speaker, TurnEnded, Undone, Woke
from runfall.model import Notice

_MIGRATED_TURN = "rollout-"  # begins the ids of markers added by a migration, which end turns too late
_UNDOABLE_TURNS = 50


class Turns(Struct, kw_only=True, omit_defaults=True):
    marked: bool = False  # a marker began this turn, and none has ended it; early releases write none
    prompted: bool = False
    answered: bool = False  # the model has spoken or called in this turn
    origin: str = ""  # the thread that the history began in
    unmarked: int = 0  # counts the turns that had no marker
    undoable: list[str] = []  # the keys of the latest prompts
    delegated: bool = False  # all prompts come from Codex or from another agent
    scheduled: bool = False  # a schedule began this turn
    goal: goals.Goal = field(default_factory=goals.Goal)

    def started(self, thread: Thread, marker: TurnMarker, ts: int) -> Iterator[Event]:
        if marker.turn_id and not marker.turn_id.startswith(_MIGRATED_TURN):
            self._begin(thread, marker.turn_id, ts)
            self.marked, self.scheduled = True, marker.is_scheduled
            yield Woke(**thread.turn_spot())

    def ended(self, thread: Thread, marker: TurnMarker, ts: int) -> Iterator[Event]:
        aborted = marker.type == "turn_aborted"
        if not aborted and (marker.turn_id or "").startswith(_MIGRATED_TURN):
            return
        self.marked = False
        status: Outcome = "interrupted" if aborted else "ok"
        error = texts.error_text(marker.error) if marker.error else None
        if error is not None:
            status = "error"
            yield from self.say(thread, "system", error, ts, "error")
        # While a goal is active, the next turn follows at once, and it is not yet the person's turn.
        certain = status != "ok" or not self.goal.is_active
        yield TurnEnded(
            **thread.at(thread.key("end"), ts), status=status, certain=certain, error=error or None
        )

    def prompt(self, thread: Thread, text: str, ts: int) -> Iterator[Event]:
        if self.marked and self.prompted:
            yield from self.say(thread, "user", text, ts)
            return
        if not self.marked:
            self.unmarked += 1
            self._begin(thread, f"{self.origin}/{self.unmarked}/{zlib.crc32(text.encode())}", ts)
        self.prompted = True
        self.undoable = [*self.undoable, thread.turn][-_UNDOABLE_TURNS:]
        by_person = not (self.delegated or self.scheduled)
        yield Prompted(**thread.turn_spot(), text=text, ordinal=thread.ordinal, by_person=by_person)

    def roll_back(self, thread: Thread, count: int) -> Iterator[Event]:
        for _ in range(min(count, len(self.undoable))):
            yield Undone(session=thread.session, key=self.undoable.pop())

    def message(self, thread: Thread, message: Message, ts: int) -> Iterator[Event]:
        if message.type == "agent_message":
            yield from self._agent_note(thread, message, ts)
        elif message.type == "reasoning":
            self.answered = True
            thought = texts.text_of(message.summary or message.content, "\n\n")
            yield from self.say(thread, "thinking", thought, ts)
        elif message.role == "assistant":
            self.answered = True
            yield from self.say(thread, "assistant", texts.text_of(message.content), ts)
            if not self.marked:
                yield TurnEnded(**thread.at(thread.key("end"), ts), certain=False)
        elif message.role == "user":
            yield from self._user_role(thread, texts.text_of(message.content), ts)
        yield from thread.unknown_blocks(message.content, texts.KNOWN_BLOCKS)

    def say(
        self, thread: Thread, role: Speaker, text: str, ts: int, notice: Notice | None = None
    ) -> Iterator[Event]:
        if text.strip():
            yield replace(thread.said(thread.next_key(role), ts, role, text), notice=notice)

    def _user_role(self, thread: Thread, text: str, ts: int) -> Iterator[Event]:
        yield from thread.unknown_wrapper(text, texts.KNOWN_TAGS)
        self.goal.note_message(text)
        if goals.is_continuation(text):
            self.goal.is_active = True
            prompt = self.goal.take_prompt()
            yield from self.prompt(thread, prompt, ts) if prompt else self._woken_by(thread, goals.TASK)
        elif ran := texts.own_command(text):
            key = thread.next_key("system")
            yield thread.notice(key, ts, "command", f"! {ran.command}")
            if ran.output:
                yield thread.notice(f"{key}/output", ts, "output", ran.output)
        elif texts.is_notice(text):
            for end in subagents.reported_ends(thread.session, text, ts):
                yield end
                yield from self._woken_by(thread, end.task)
            yield from self.say(thread, "system", text, ts)

    def _agent_note(self, thread: Thread, note: Message, ts: int) -> Iterator[Event]:
        kind, text = texts.agent_note(note.content)
        if kind == "NEW_TASK":
            yield from self.prompt(thread, text, ts)
            return
        if kind == "FINAL_ANSWER" and note.author:
            yield from self._woken_by(thread, note.author)
        yield from self.say(thread, "system", f"{note.author}: {text}" if note.author else text, ts)

    def _woken_by(self, thread: Thread, task: str) -> Iterator[Event]:
        if self.marked and not self.prompted and not self.answered:
            yield Woke(**thread.turn_spot(), task=task)

    def _begin(self, thread: Thread, turn: str, ts: int) -> None:
        thread.begin_turn(turn, ts)
        self.prompted = self.answered = False

"""Reads a session in slices, and knows which of its messages can still change."""

from collections import Counter
from copy import copy
from typing import NamedTuple

from msgspec import Struct

from runfall.agents.opencode.common import UnknownRecordError
from runfall.agents.opencode.decoder import SessionDecoder, describe
from runfall.agents.opencode.records import Compaction, Message, Shell, Step, Tool
from runfall.agents.opencode.storage import Transcript
from runfall.events import CallBegan, Event, Prompted, Undone
from runfall.tail.records import LimitError, check_depth
from runfall.tail.skips import Reason

SLICE_BYTES = 128 * 1024
SLICE_MESSAGES = 40
_PATIENCE = 50  # how many messages may follow one that is still expected to change
_PROMPTS_KEPT = 20
_ALL = 2**31

Flaws = dict[Reason, int]


class _Spot(Struct, array_like=True):
    """A message, and all that was known just before it."""

    index: int
    id: str
    decoder: SessionDecoder
    flaws: Flaws


class _Prompt(Struct, array_like=True):
    index: int
    id: str
    key: str
    place: int


class Reading(NamedTuple):
    events: list[Event]
    more: bool
    working: bool  # something in the session has not ended
    flaws: Flaws  # of the whole session so far


class Cursor(Struct, kw_only=True, omit_defaults=True):
    """Records are rewritten in place, so each read begins at the first one that was not final."""

    layout: str = ""
    spot: _Spot | None = None
    prompts: list[_Prompt] = []  # the last few, to go back to and to notice their removal
    reverted_from: str = ""
    reverted_index: int | None = None
    ever_reverted: bool = False

    def read(self, transcript: Transcript) -> Reading:
        events: list[Event] = [describe(transcript.info)]
        own_flaws = _tally({}, transcript.flaws)
        start = self._start(transcript)
        decoder, flaws = copy(start.decoder), start.flaws
        unsettled: list[tuple[_Spot, Message | None]] = []
        ids = transcript.ids(start.index, _PATIENCE + SLICE_MESSAGES)
        more = False
        for index, message_id in enumerate(ids, start.index):
            spot = _Spot(index, message_id, copy(decoder), flaws)
            message, said = _decode(transcript, decoder, message_id)
            flaws = _tally(flaws, transcript.flaws)
            events += said
            if said and isinstance(said[0], Prompted):
                events += self._undone(transcript, _Prompt(index, message_id, said[0].key, said[0].position))
            unsettled = [
                (earlier, held)
                for earlier, held in unsettled
                if index - earlier.index < _PATIENCE and _may_change(held, message)
            ]
            unsettled.append((spot, message))  # the last one may still be getting its parts
            self.spot = unsettled[0][0]
            is_full = transcript.size >= SLICE_BYTES or index - start.index >= SLICE_MESSAGES
            if is_full and self.spot.index > start.index and message_id != ids[-1]:
                more = True
                break
        working = decoder.working or any(_may_change(held, None) for _, held in unsettled)
        return Reading(events, more, working, dict(Counter(flaws) + Counter(own_flaws)))

    def _start(self, transcript: Transcript) -> _Spot:
        if transcript.layout != self.layout:
            self.layout, self.spot, self.prompts = transcript.layout, None, []
            self.reverted_from, self.reverted_index = "", None
        if self.spot and transcript.ids(self.spot.index, 1) != [self.spot.id]:
            kept = (each for each in reversed(self.prompts) if transcript.ids(each.index, 1) == [each.id])
            self._go_back(transcript, next((each.index for each in kept), 0))
        if transcript.info.reverted_from != self.reverted_from:
            self._follow_revert(transcript)
        return self.spot or _Spot(0, "", SessionDecoder(session=transcript.info.id), {})

    def _follow_revert(self, transcript: Transcript) -> None:
        """Goes back far enough to say of each prompt that it affects whether it is undone."""
        ids, before = transcript.ids(0, _ALL), self.reverted_index
        self.reverted_from, self.ever_reverted = transcript.info.reverted_from, True
        self.reverted_index = ids.index(self.reverted_from) if self.reverted_from in ids else None
        first = min((index for index in (before, self.reverted_index) if index is not None), default=_ALL)
        if self.spot and first < self.spot.index:
            self._go_back(
                transcript, max((each.index for each in self.prompts if each.index <= first), default=0)
            )

    def _go_back(self, transcript: Transcript, index: int) -> None:
        """To a prompt or to the start, where nothing that came before matters."""
        found = transcript.ids(index, 1) if index else []
        flaws = self.spot.flaws if self.spot else {}
        decoder = SessionDecoder(session=transcript.info.id)
        decoder.places.last = next((each.place - 1 for each in self.prompts if each.index == index), 0)
        self.spot = _Spot(index, found[0], decoder, flaws) if found else None

    def _undone(self, transcript: Transcript, prompt: _Prompt) -> list[Event]:
        """A revert is only a note on the session until the next prompt, which deletes what it covers."""
        session, events = transcript.info.id, list[Event]()
        if self.ever_reverted:
            undone = self.reverted_index is not None and prompt.index >= self.reverted_index
            events.append(Undone(session=session, key=prompt.key, undone=undone))
        if any(each.id == prompt.id or each.place > prompt.place for each in self.prompts):
            return events  # it is being read again
        displaced = [each for each in self.prompts if each.index >= prompt.index]
        remaining = set(transcript.ids(0, _ALL)) if displaced else set()
        events += [Undone(session=session, key=each.key) for each in displaced if each.id not in remaining]
        self.prompts = [*(each for each in self.prompts if each not in displaced), prompt][-_PROMPTS_KEPT:]
        return events


def _decode(
    transcript: Transcript, decoder: SessionDecoder, message_id: str
) -> tuple[Message | None, list[Event]]:
    try:
        message = transcript.message(message_id)
    except UnknownRecordError:
        transcript.flaws.append("unexpected")
        return None, []
    if isinstance(message, Step):
        transcript.flaws += [
            "unexpected" for part in message.parts if isinstance(part, Tool) and part.strange
        ]
    events = decoder.decode(message) if message else []
    for event in events:
        if isinstance(event, CallBegan):
            try:
                check_depth(event.input)
            except LimitError:
                event.input = None
                transcript.flaws.append("limit")
    # A file that is being rewritten looks damaged, so such a message counts as unknown and is read again.
    return (None if transcript.flaws else message), events


def _tally(flaws: Flaws, found: list[Reason]) -> Flaws:
    """Empties `found` into a copy of `flaws`."""
    while found:
        reason = found.pop()
        flaws = {**flaws, reason: flaws.get(reason, 0) + 1}
    return flaws


def _may_change(message: Message | None, later: Message | None) -> bool:
    match message:
        case Shell():
            return message.tool.state == "open"
        case Compaction():
            return message.running
        case _ if isinstance(later, Step):
            return False
        case Step():
            has_open_call = any(isinstance(part, Tool) and part.state == "open" for part in message.parts)
            return message.end_ts is None or has_open_call
        case _:
            return message is None

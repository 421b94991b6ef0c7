"""Reads a session in slices, and knows which of its messages can still change."""

from collections import Counter
from copy import copy
from typing import NamedTuple

import msgspec
from msgspec import Struct

from runfall.agents.opencode.common import UnknownRecordError
from runfall.agents.opencode.decoder import SessionDecoder, describe, task_end
from runfall.agents.opencode.records import Compaction, Message, Shell, Step, Tool
from runfall.agents.opencode.transcript import Transcript
from runfall.events import CallBegan, Event, Placed, Prompted, Undone, Unknown
from runfall.tail.records import LimitError, check_depth
from runfall.tail.skips import Reason
from runfall.tail.storage import Progress, SessionSlice, SkipCounts, restored

SLICE_BYTES = 512 * 1024
SLICE_MESSAGES = 60
_MAX_UNSETTLED = 50  # how many messages may follow one that is still expected to change
_PROMPTS_KEPT = 20
_ALL = 2**31


def read_session(transcript: Transcript, saved: bytes) -> SessionSlice:
    position = restored(saved, _Position) or _Position()
    reading = position.read(transcript)
    times = (event.ts for event in reading.events if isinstance(event, Placed))
    active_ts = max(transcript.info.updated_ts or 0, *times, 0)
    progress = Progress(transcript.version, transcript.tail_hash, active_ts, reading.working)
    saved = msgspec.msgpack.encode(position)
    return SessionSlice(reading.events, saved, reading.skipped, None if reading.more else progress)


class _Resume(Struct, array_like=True):
    """A message to resume at, with the decoder's state and the counts from just before it."""

    index: int
    id: str
    decoder: SessionDecoder
    skipped: SkipCounts


class _Prompt(Struct, array_like=True):
    index: int
    id: str
    key: str
    place: int


class _Reading(NamedTuple):
    events: list[Event]
    more: bool
    working: bool  # something in the session has not ended
    skipped: SkipCounts  # of the whole session so far


class _Position(Struct, kw_only=True, omit_defaults=True):
    """Where to resume. OpenCode rewrites records in place, so that is the first one that was not final."""

    layout: str = ""
    resume: _Resume | None = None
    prompts: list[_Prompt] = []  # the last few, to rewind to and to check for deletion
    reverted_from: str = ""
    reverted_index: int | None = None
    ever_reverted: bool = False
    counted: tuple[int, int] = (0, 0)  # the last message that had anything unknown, and how much

    def read(self, transcript: Transcript) -> _Reading:
        events: list[Event] = [describe(transcript.info)]
        for note in transcript.queued_notes():
            events += task_end(transcript.info.id, note)
        own_skipped = _add_skips({}, transcript.skipped)
        start = self._start(transcript)
        decoder, skipped = copy(start.decoder), start.skipped
        decoder.release = transcript.info.version
        unsettled: list[tuple[_Resume, Message | None]] = []
        ids = transcript.ids(start.index, _MAX_UNSETTLED + SLICE_MESSAGES)
        more = False
        for index, message_id in enumerate(ids, start.index):
            resume = _Resume(index, message_id, copy(decoder), skipped)
            if transcript.size >= SLICE_BYTES or index - start.index >= SLICE_MESSAGES:
                self.resume = next((each for each, held in unsettled if _may_change(held, None)), resume)
                if more := self.resume.index > start.index:
                    break
            message, decoded = _decode(transcript, decoder, message_id)
            skipped = _add_skips(skipped, transcript.skipped)
            events += decoded
            events += self._uncounted(index, decoder.unknown_in(message) if message else [])
            if decoded and isinstance(decoded[0], Prompted):
                events += self._undone(
                    transcript, _Prompt(index, message_id, decoded[0].key, decoded[0].position)
                )
            unsettled = [
                (earlier, held)
                for earlier, held in unsettled
                if index - earlier.index < _MAX_UNSETTLED and _may_change(held, message)
            ]
            unsettled.append((resume, message))  # the last one may still be getting its parts
            self.resume = unsettled[0][0]
        working = decoder.turns.is_open or any(_may_change(held, None) for _, held in unsettled)
        return _Reading(events, more, working, dict(Counter(skipped) + Counter(own_skipped)))

    def _uncounted(self, index: int, unknown: list[Unknown]) -> list[Unknown]:
        """A message is decoded again until it is final, but what is unknown in it counts once."""
        new = [each for nth, each in enumerate(unknown, 1) if (index, nth) > self.counted]
        if new:
            self.counted = index, len(unknown)
        return new

    def _start(self, transcript: Transcript) -> _Resume:
        if transcript.layout != self.layout:
            self.layout, self.resume, self.prompts = transcript.layout, None, []
            self.reverted_from, self.reverted_index = "", None
        if self.resume and transcript.ids(self.resume.index, 1) != [self.resume.id]:
            kept = (each for each in reversed(self.prompts) if transcript.ids(each.index, 1) == [each.id])
            self._rewind(transcript, next((each.index for each in kept), 0))
        if transcript.info.reverted_from != self.reverted_from:
            self._follow_revert(transcript)
        return self.resume or _Resume(0, "", SessionDecoder(session=transcript.info.id), {})

    def _follow_revert(self, transcript: Transcript) -> None:
        """Rewinds to the first prompt that a changed revert affects, so each is marked undone or not."""
        ids, before = transcript.ids(0, _ALL), self.reverted_index
        self.reverted_from, self.ever_reverted = transcript.info.reverted_from, True
        self.reverted_index = ids.index(self.reverted_from) if self.reverted_from in ids else None
        first = min((index for index in (before, self.reverted_index) if index is not None), default=_ALL)
        if self.resume and first < self.resume.index:
            self._rewind(
                transcript, max((each.index for each in self.prompts if each.index <= first), default=0)
            )

    def _rewind(self, transcript: Transcript, index: int) -> None:
        """Rewinds to a prompt or to the start. A new decoder can begin at either."""
        found = transcript.ids(index, 1) if index else []
        skipped = self.resume.skipped if self.resume else {}
        decoder = SessionDecoder(session=transcript.info.id)
        decoder.places.last = next((each.place - 1 for each in self.prompts if each.index == index), 0)
        self.resume = _Resume(index, found[0], decoder, skipped) if found else None

    def _undone(self, transcript: Transcript, prompt: _Prompt) -> list[Event]:
        """Reports which prompts are undone, as of `prompt`.

        A revert is only a note on the session until the next prompt, which deletes the reverted messages.
        """
        session, events = transcript.info.id, list[Event]()
        if self.ever_reverted:
            undone = self.reverted_index is not None and prompt.index >= self.reverted_index
            events.append(Undone(session=session, key=prompt.key, undone=undone))
        if any(each.id == prompt.id or each.place > prompt.place for each in self.prompts):
            return events  # this prompt was read before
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
        transcript.skipped.append("unexpected")
        return None, []
    if isinstance(message, Step):
        transcript.skipped += [
            "unexpected" for part in message.parts if isinstance(part, Tool) and part.unrecognized
        ]
    events = decoder.decode(message) if message else []
    for event in events:
        if isinstance(event, CallBegan):
            try:
                check_depth(event.input)
            except LimitError:
                event.input = None
                transcript.skipped.append("limit")
    # A file that is being rewritten looks damaged, so such a message counts as unknown and is read again.
    return (None if transcript.skipped else message), events


def _add_skips(skipped: SkipCounts, found: list[Reason]) -> SkipCounts:
    """Empties `found` into a copy of `skipped`."""
    while found:
        reason = found.pop()
        skipped = {**skipped, reason: skipped.get(reason, 0) + 1}
    return skipped


def _may_change(message: Message | None, later: Message | None) -> bool:
    """Whether OpenCode may still rewrite `message`, given a message that follows it."""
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

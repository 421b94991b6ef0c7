"""Splits a batch by session, and does the work of the fold that needs no state. Any process can do this."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Self

import msgspec

from runfall import events, ids
from runfall.events import Event
from runfall.source import READER_VERSION, Agent
from runfall.timeline.bodies import Body, BodyFrame
from runfall.timeline.itemize import Bodies, Itemizer
from runfall.timeline.items import CallItem, Copyable, SessionItem
from runfall.timeline.session import Extent
from runfall.toolspec import ToolSpec

# The events that say something of other sessions or of a process, which the fold must see for itself.
KeptEvent = events.SessionSeen | events.Spawned | events.Presence
PlaceAndTime = tuple[int, int]


class BatchPart(msgspec.Struct, array_like=True):
    """All that one batch says of one session."""

    session_items: list[SessionItem]
    copyables: list[Copyable]
    bodies: Bodies
    patches: dict[str, str]  # by call
    observations: dict[str, events.Observed]  # by call
    kept_events: list[KeptEvent] = []
    extent: Extent = msgspec.field(default_factory=Extent)
    times: list[int] = msgspec.field(default_factory=lambda: [0])  # when the session was heard from
    life_ts: int = 0  # of the latest sign of life that is no activity
    span: tuple[int, int] | None = None  # the first and the last place that was read from a transcript
    frame: BodyFrame | None = None  # holds the bodies that have a span


def unpack_parts(packed: memoryview) -> dict[str, BatchPart]:
    return msgspec.msgpack.decode(packed, type=dict[str, BatchPart])


def pack_parts(parts: dict[str, BatchPart]) -> bytes:
    """Encodes `parts` for the ingester, after moving their calls' bodies into the frame that is stored."""
    for part in parts.values():
        calls = [item for item in part.copyables if type(item) is CallItem]
        contents, end = [], 0
        for message_id, fingerprint, _ in chain.from_iterable(map(CallItem.messages, calls)):
            if body := part.bodies.get(key := (message_id, fingerprint)):
                start, end = end, end + len(body.content)
                contents.append(body.content)
                part.bodies[key] = Body(b"", body.words, (start, end))
        part.frame = BodyFrame.of(contents) if contents else None
    return msgspec.msgpack.encode(parts)


class Splitter(msgspec.Struct, frozen=True):
    """Makes the parts of one agent's events, which must be valid."""

    agent_name: str
    tool_specs: Mapping[str, ToolSpec]
    version: int

    @classmethod
    def of(cls, agents: Mapping[str, Agent], name: str) -> Self:
        agent = agents.get(name)
        return cls(name, agent.tools, agent.reader_version) if agent else cls(name, {}, READER_VERSION)

    def split(self, batch: Iterable[Event]) -> dict[str, BatchPart]:
        """The parts, by the agent's name for their session."""
        by_session = defaultdict(list)
        for event in batch:
            by_session[event.session].append(event)
        return {name: self.part(name, each) for name, each in by_session.items()}

    def part(self, name: str, batch: Sequence[Event]) -> BatchPart:
        session_id = ids.session_id(self.agent_name, name)
        itemizer = Itemizer(session_id, self.agent_name, self.tool_specs, self.version)
        for event in batch:
            itemizer.add(event)
        part = BatchPart(
            session_items=itemizer.session_items,
            copyables=list(itemizer.copyables.values()),
            bodies=itemizer.bodies,
            patches=itemizer.patches,
            observations=itemizer.observations,
        )
        _note_extent(part, batch)
        return part


def validated(event: Event) -> Event:
    """Decoders pass on what they find, and a field of the wrong type would spoil the store."""
    return msgspec.convert(msgspec.structs.asdict(event), type(event))


def _note_extent(part: BatchPart, batch: Sequence[Event]) -> None:
    extent, times = part.extent, part.times
    words: list[PlaceAndTime] = []  # the model's replies and calls
    others: list[PlaceAndTime] = []  # all other activity
    places = []  # of what is no activity
    contexts = [extent.context]  # the place and size of each context
    for event in batch:
        if type(event) is events.CallBegan:
            words.append((event.position, event.ts))
            times.append(event.exec_ts or 0)
            extent.shown = True
        elif type(event) is events.CallEnded or type(event) is events.Prompted:
            others.append((event.position, event.ts))
            extent.shown = True
        elif type(event) is events.Spent:
            places.append(place := event.position)
            if tokens := _context_tokens(event):
                contexts.append((place, tokens))
        elif type(event) is events.Said and event.role in ("assistant", "thinking"):
            words.append((event.position, event.ts))
            extent.shown = True
        elif type(event) is events.TurnEnded or type(event) is events.Said:
            others.append((event.position, event.ts))
            if type(event) is events.Said and event.notice == "compaction":
                contexts.append((event.position, 0))
        elif type(event) is events.ReplyBegan:
            words.append((event.position, event.ts))
        elif type(event) is events.Woke:
            places.append(event.position)
        else:
            _note_other(part, event)
    activity = words + others
    times += map(itemgetter(1), activity)
    places += map(itemgetter(0), activity)
    extent.last_ts, extent.latest, extent.context = max(times), max(activity, default=(0, 0)), max(contexts)
    extent.note_word(*max(words, default=(0, 0)))
    part.span = (min(places), max(places)) if places else None


def _note_other(part: BatchPart, event: Event) -> None:
    """Takes an event that does not show how far a transcript was read."""
    if isinstance(event, KeptEvent):
        part.kept_events.append(event)
    if type(event) is events.SessionSeen:
        part.extent.include(Extent(created_ts=event.created_ts, shown=event.listed))
        part.times.append(event.updated_ts or 0)
    elif isinstance(event, events.Printed | events.RequestFailed):  # a log can outlive the transcript
        part.life_ts = max(part.life_ts, event.ts)


def _context_tokens(spent: events.Spent) -> int:
    if spent.context_tokens is not None:
        return spent.context_tokens
    return spent.input_tokens + spent.cache_read_tokens + spent.cache_write_tokens

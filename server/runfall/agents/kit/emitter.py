"""Builds the events of one session, and gives each its place."""

from collections.abc import Container
from typing import Any, TypedDict

from msgspec import Struct, field

from runfall.agents.kit.content import block_types, leading_tag
from runfall.events import Said, SessionSeen, Speaker, Unknown, UnknownKind
from runfall.model import Notice
from runfall.tail.places import Places

COMPACTED = "The context was compacted."


class Spot(TypedDict):
    """The fields that all `Placed` events share. Unpack it into one: `CallBegan(**spot, name="bash")`."""

    session: str
    key: str
    ts: int
    place: int


class Emitter(Struct, kw_only=True, omit_defaults=True):
    """Places events in the order in which they are built, whatever their times are.

    A decoder of one session inherits from it. A decoder of several keeps one for each.
    """

    session: str
    places: Places = field(default_factory=Places)
    model: str = ""  # the one that wrote the latest reply
    release: str = ""  # of the agent; the decoder sets it, to label what it does not know
    context_window: int = 0

    def at(self, key: str, ts: int, place: int | None = None) -> Spot:
        """The spot of an event, at the next place unless `place` is given."""
        place = self.places.next(ts) if place is None else place
        return {"session": self.session, "key": key, "ts": ts, "place": place}

    def turn_at(self, key: str, ts: int, nth: int = 0) -> Spot:
        """The spot of the start of a turn. Unlike `at`, it recognizes history that is written again."""
        return self.at(key, ts, self.places.begin_turn(key, ts, nth))

    def said(self, key: str, ts: int, role: Speaker, text: str, place: int | None = None) -> Said:
        place = self.places.next(ts) if place is None else place
        return Said(session=self.session, key=key, ts=ts, place=place, role=role, text=text)

    def notice(self, key: str, ts: int, notice: Notice, text: str, place: int | None = None) -> Said:
        """System text that the page sets apart: a fatal error, the person's own command, or its output."""
        return Said(**self.at(key, ts, place), role="system", text=text, notice=notice)

    def compacted(self, key: str, ts: int, summary: str = "", place: int | None = None) -> Said:
        """Marks a compaction of the context."""
        text = f"{COMPACTED}\n\n{summary}".strip()
        return Said(**self.at(key, ts, place), role="system", text=text, notice="compaction")

    def use_window(self, tokens: int) -> list[SessionSeen]:
        """Reports the size of the context window, if it is known and differs from the one before."""
        if not tokens or tokens == self.context_window:
            return []
        self.context_window = tokens
        return [SessionSeen(session=self.session, context_window=tokens, place=self.places.next_fact())]

    def use_model(self, model: str | None) -> list[SessionSeen]:
        """Reports the model of a reply, if it differs from that of the reply before."""
        if not model or model == self.model:
            return []
        self.model = model
        return [SessionSeen(session=self.session, model=model, place=self.places.next_fact())]

    def unknown(self, kind: UnknownKind, name: object) -> Unknown:
        """Reports a type or a tag that the decoder has no rule for."""
        label = name if isinstance(name, str) and name else "(unnamed)"
        return Unknown(session=self.session, kind=kind, name=label, release=self.release)

    def unknown_blocks(self, content: Any, known: Container[str]) -> list[Unknown]:
        """Reports each block of `content` whose `type` is not `known`."""
        return [self.unknown("block", name) for name in block_types(content) if name not in known]

    def unknown_wrapper(self, text: str, known: Container[str] = ()) -> list[Unknown]:
        """Reports the tag that wraps the start of `text`, unless it is `known`."""
        tag = leading_tag(text)
        return [self.unknown("wrapper", tag)] if tag and tag not in known else []

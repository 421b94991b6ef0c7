"""The two ends of the fold: what it may ask of the store, and what it gives the store to write."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

from msgspec import Struct

from runfall.model import Alert, Call, Kind, Message
from runfall.timeline.bodies import Body, BodyFrame
from runfall.timeline.items import CallItem, Copyable, Item
from runfall.timeline.run import CachedRun, CallState
from runfall.timeline.session import CachedSession


class Stored(Struct, frozen=True, gc=False):
    item: Copyable
    is_copy: bool  # another session owns it, so it is hidden in this one


class Forgotten(NamedTuple):
    """A session that was removed on purpose. What happened up to `until_ts` does not bring it back."""

    until_ts: int
    for_good: bool


class StateLoader(Protocol):
    """Gives back what was folded before. The timeline holds only what is active, and asks for the rest."""

    def session(self, session_id: str) -> CachedSession | None: ...

    def alerts(self, session_id: str) -> dict[str, Alert]: ...

    def forgotten(self, session_id: str) -> Forgotten | None: ...

    def run(self, run_id: str) -> CachedRun: ...

    def calls(self, run_id: str) -> Iterable[tuple[Stored, CallState]]: ...

    def items(self, kind: type[Copyable], item_ids: Collection[str]) -> Iterable[Stored]: ...

    def items_between(self, kind: type[Copyable], session_id: str, first: int, last: int) -> Iterable[Stored]:
        """Those whose place is in `first..last`."""

    def outdated(self, kind: type[Copyable], session_id: str, version: int) -> Iterable[Stored]:
        """Those that another version of the reader made."""

    def linked(self, link_key: str, ending: str) -> Iterable[str]:
        """The ids of the items with this key, as far as they have this ending."""

    def children(self, session_id: str, active_since: int) -> Iterable[str]:
        """Those that are unfinished, or were active at or after `active_since`."""

    def text_start(self, message_id: str, chars: int) -> str:
        """The start of a prompt or a reply."""

    def unsettled_calls(self, session_id: str) -> Iterable[str]:
        """Those whose row depends on evidence from outside: they have no result, or left work running."""

    def durations(self, signature_key: str) -> Iterable[tuple[str, int, int]]:
        """The id, start and length of the latest calls with this key."""

    def sessions_to_revisit(self, active_since: int) -> Iterable[str]:
        """Those that are unfinished, recent or being read again."""


class CallChange(Struct, frozen=True, gc=False):
    item: CallItem
    run_id: str
    row: Call | None  # None for a copy
    live: bool
    signature_key: str | None


class MessageChange(Struct, frozen=True, gc=False):
    row: Message  # without its text
    live: bool
    body: Body | None  # None keeps the one that it has
    hidden: bool = False


class Tombstone(NamedTuple):
    """Tells subscribers that a row which they may hold is gone."""

    kind: Kind
    id: str
    agent: str
    lineage: list[str]


class Changes(Struct):
    """What one step of the fold changed."""

    items: dict[str, Item] = {}
    sessions: dict[CachedSession, bool] = {}  # whether the row changed too
    runs: dict[str, CachedRun] = {}
    calls: dict[str, CallChange] = {}
    messages: dict[str, MessageChange] = {}
    frames: dict[str, BodyFrame] = {}  # by session; the bodies of its calls lie in it
    outputs: dict[str, str | None] = {}  # by call; None deletes one
    patches: dict[str, str] = {}  # by call
    alerts: dict[str, Alert] = {}
    copies: set[str] = set()  # those of `items` that are hidden
    deleted: dict[str, Item] = {}
    deleted_messages: list[str] = []
    tombstones: list[Tombstone] = []
    forgotten: dict[str, Forgotten] = {}
    relinked: list[str] = []  # stored sessions that got another parent
    finished: list[tuple[str, Call]] = []  # calls that just ended, with the agent
    refused: list[str] = []  # why each event that made no sense was left out

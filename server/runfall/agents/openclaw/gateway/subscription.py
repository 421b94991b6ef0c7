"""Follows a gateway over one connection: its event frames, its session list and history."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from runfall.agents.fields import Json
from runfall.agents.openclaw.gateway import history
from runfall.agents.openclaw.gateway.connection import Connection, Hello
from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.agents.openclaw.gateway.debounce import KeyedDebouncer
from runfall.agents.openclaw.gateway.failures import GatewayError, RequestError, explain
from runfall.agents.openclaw.gateway.frames import FrameDecoder, PendingRequests
from runfall.agents.openclaw.gateway.listing import SessionList
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from runfall.agents.openclaw.sessions import is_incognito
from runfall.backoff import Backoff
from runfall.events import Event, Printed
from runfall.health import Health
from runfall.source import Problem
from runfall.tail import skips
from runfall.tail.unknown import take_unknown

log = logging.getLogger(__name__)

_PARALLEL_FETCHES = 4
_FETCH_TRIES = 3
_RECENT_MS = 15 * 60_000

# The parts that a problem can be about.
_LIST = "the session list"
_EVENTS = "the gateway's events"
_HISTORY = "the history of {}"
_START = "the start of {}"
_LIVE_CALLS = "the live calls of {}"

_BAD_FRAME = GatewayError(
    "A frame could not be read.", "History fills in what it said. If this goes on, upgrade runfall."
)


class Subscription:
    """Reads frames in one task and makes requests in others, so that a slow answer delays no frame."""

    def __init__(
        self,
        connection: Connection,
        hello: Hello,
        group: asyncio.TaskGroup,
        frames: FrameDecoder,
        outbox: Outbox,
        health: Health,
        timeouts: Timeouts,
    ) -> None:
        self._connection, self._hello, self._group = connection, hello, group
        self._frames, self._outbox, self._health, self._timeouts = frames, outbox, health, timeouts
        self._listings = KeyedDebouncer(group, self._list_again)
        self._fetches = KeyedDebouncer(group, self._fetch)
        self._backfills = KeyedDebouncer(group, self._backfill)
        self._outputs = KeyedDebouncer(group, self._report_output)
        self._session_list = SessionList(connection)
        self._printed: dict[str, Printed] = {}  # the latest output that is yet to be reported, by call
        self._slots = asyncio.Semaphore(_PARALLEL_FETCHES)
        self._subscribed: set[str] = set()
        self._waiters: dict[str, list[Callable[[GatewayError | None], None]]] = {}
        self._backoffs: dict[str, Backoff] = {}  # of the keys whose last fetch failed
        self._clock_seen = time.monotonic()
        frames.connected(hello.ts, polled="sessions.subscribe" not in hello.methods)

    async def read_frames(self, *, follow: bool) -> None:
        while True:
            frame = await self._connection.next_event()
            if follow:
                self._decode(frame)
                self._send_requests(self._frames.take_requests())
                await self._outbox.room_for_live()

    async def begin(self) -> None:
        """Subscribe, then list the sessions. In that order, no change is missed between the two."""
        if not self._frames.polled:
            try:
                await self._connection.request("sessions.subscribe", {})
            except RequestError:
                self._frames.polled = True
        await self._list_and_follow()
        self._health.clear(_LIST)

    async def fetch_everything(self) -> None:
        await asyncio.gather(*(self._try_history(conversation) for conversation in await self._list()))

    def request(self, key: str, done: Callable[[GatewayError | None], None]) -> None:
        """Fetch a key's history, and call `done` once it is in the outbox or has failed."""
        self._waiters.setdefault(key, []).append(done)
        if not self._fetches.is_running(key):
            self._fetches.now(key)

    def end(self, failure: GatewayError) -> None:
        while self._waiters:
            for done in self._waiters.popitem()[1]:
                done(failure)

    def _report(self, part: str, failure: GatewayError) -> None:
        self._health.skip(part, Problem(where=part, cause=failure.cause, fix=failure.fix))

    def _now(self) -> int:
        """Estimate the gateway's clock from its latest event. The estimate is never ahead."""
        return self._frames.clock + int((time.monotonic() - self._clock_seen) * 1000)

    def _decode(self, frame: Json | None) -> None:
        clock = self._frames.clock
        try:
            self._put_live(self._frames.decode(frame))
        except Exception:
            log.debug("cannot read a frame", exc_info=True)
            self._report(_EVENTS, _BAD_FRAME)
            self._frames.frame_lost()
        if self._frames.clock != clock:
            self._clock_seen = time.monotonic()

    def _put_live(self, events: Iterable[Event]) -> None:
        others: list[Event] = []
        for event in events:
            if isinstance(event, Printed):
                call = f"{event.session} {event.key}"
                self._printed[call] = event
                self._outputs.now(call)
            else:
                others.append(event)
        self._outbox.put(others)

    async def _report_output(self, call: str) -> None:
        """A gateway sends all of a call's output again for each piece of it, so only the latest is kept."""
        self._outbox.put([self._printed.pop(call)])
        await asyncio.sleep(self._timeouts.output)

    def _send_requests(self, requests: PendingRequests) -> None:
        if requests.listing:
            self._listings.within(_LIST, self._timeouts.poll)
        for key in requests.subscriptions - self._subscribed:
            self._group.create_task(self._subscribe([key]))
            self._listings.within(_LIST, self._timeouts.relist)
        for key in requests.history_now:
            self._fetches.now(key)
        for key in requests.history_soon:
            self._fetches.within(key, self._timeouts.refresh)

    async def _subscribe(self, keys: list[str]) -> None:
        """Subscribe to each key, since a run from a channel sends tool events only to its subscribers."""
        for key in keys:
            if key not in self._subscribed:
                self._subscribed.add(key)
                try:
                    if not self._frames.polled and "sessions.messages.subscribe" in self._hello.methods:
                        await self._connection.request("sessions.messages.subscribe", {"key": key})
                except GatewayError as failure:
                    self._report(_LIVE_CALLS.format(key), failure)
                else:
                    self._health.clear(_LIVE_CALLS.format(key))

    async def _list(self) -> list[Conversation]:
        known = set(self._frames.conversations)
        listed, events = self._frames.listed(await self._session_list.fetch())
        self._outbox.put(events)
        for conversation in listed:
            if conversation.history is None and conversation.key not in self._subscribed:
                self._outbox.save(conversation)
        for key in known - {conversation.key for conversation in listed}:
            self._drop(key)
        return listed

    def _drop(self, key: str) -> None:
        """Drop the state of a key that is no longer listed, unless it is active or being fetched."""
        conversation = self._frames.conversations.get(key)
        if conversation and not conversation.active and not self._fetches.is_running(key):
            del self._frames.conversations[key]
            self._outbox.put(conversation.dropped(self._now()))
            self._subscribed.discard(key)
            self._backoffs.pop(key, None)
            for part in (_HISTORY, _START, _LIVE_CALLS):
                self._health.clear(part.format(key))
            self._outbox.drop_checkpoint(key)

    async def _list_and_follow(self) -> None:
        listed = await self._list()
        self._group.create_task(self._subscribe([conversation.key for conversation in listed]))
        for conversation in listed:
            # Not every gateway says which sessions are active, but their history does.
            recent = conversation.updated_ts > self._now() - _RECENT_MS
            if conversation.has_gap or (conversation.history is None and recent):
                self._fetches.now(conversation.key)
        self._backfills.within(_LIST, self._timeouts.backfill)

    async def _backfill(self, _: str) -> None:
        """Fetch the unread sessions one by one, newest first. It pauses for as long as each fetch took."""
        conversations = self._frames.conversations
        unread = [each for each in conversations.values() if each.is_unread]
        for conversation in sorted(unread, key=lambda each: each.written_ts, reverse=True):
            if conversation.is_unread and conversation.key in conversations:
                began = time.monotonic()
                await self._fetched(conversation.key)
                await asyncio.sleep(max(self._timeouts.backfill, time.monotonic() - began))

    async def _fetched(self, key: str) -> None:
        done = asyncio.Event()
        self.request(key, lambda _: done.set())
        await done.wait()

    async def _fetch_subagents(self, parent: Conversation) -> None:
        """Fetch the subagents' history too, or they would seem to have done nothing and never ended."""
        for key in sorted(parent.subagents):
            known = self._frames.conversations.get(key)
            if not (is_incognito(key) or (known and known.history)):
                await self._fetched(key)

    async def _list_again(self, _: str) -> None:
        try:
            await self._list_and_follow()
        except GatewayError as failure:
            self._report(_LIST, failure)
        else:
            self._health.clear(_LIST)

    async def _fetch(self, key: str) -> None:
        conversation = self._frames.conversation(key)
        failure = await self._try_history(conversation)
        if not failure:
            await self._fetch_subagents(conversation)
        for done in self._waiters.pop(key, ()):
            done(failure)
        if failure:
            backoff = self._backoffs.setdefault(key, self._timeouts.backoff())
            delay = self._timeouts.retry_delay(backoff, self._timeouts.refresh)
            if conversation.active or (conversation.has_gap and backoff.failures < _FETCH_TRIES):
                self._fetches.within(key, delay)
            elif conversation.is_unread:
                self._backfills.within(_LIST, self._timeouts.recheck)
            return
        self._backoffs.pop(key, None)
        if conversation.active:
            poll = self._timeouts.poll_delay(conversation.quiet_ms(self._now()) / 1000)
            self._fetches.within(key, poll if self._frames.polled else self._timeouts.recheck)

    async def _try_history(self, conversation: Conversation) -> GatewayError | None:
        what = _HISTORY.format(conversation.key)
        try:
            async with self._slots:
                await self._outbox.room_for_history()
                await self._read_history(conversation)
        except (GatewayError, ValueError) as error:
            self._report(what, failure := explain(error))
            return failure
        self._health.clear(what)
        return None

    async def _read_history(self, conversation: Conversation) -> None:
        key, asked = conversation.key, conversation.snapshot(self._now())
        fetched = await history.fetch(
            lambda params: self._connection.request("chat.history", {"sessionKey": key, **params}),
            conversation.session,
            conversation.history.last_row if conversation.history else None,
        )
        if not fetched.complete:
            cause = f"The gateway gives only the last {len(fetched.rows)} messages."
            self._report(_START.format(key), GatewayError(cause, "Read its storage too: --openclaw DIR."))
        skipped: skips.Skips = {}
        for events in conversation.read_history(fetched, asked, skipped):
            known, self._frames.unknown = take_unknown(events, self._frames.unknown)
            self._outbox.put_history(conversation, list(known))
            await asyncio.sleep(0)
        for problem in skips.problems(Path("chat.history"), skipped):
            self._health.skip(problem.cause, problem)
        self._outbox.put(conversation.infer_activity(fetched.answer, asked, self._hello.booted_ts))
        self._put_live(self._frames.replay_tool_events(conversation, fetched.answer))
        self._outbox.put(conversation.presence(self._now()))
        if fetched.rows or asked.behind:
            self._outbox.save(conversation)

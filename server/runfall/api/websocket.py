"""The WebSocket: its URL is the subscription, and the client sends nothing."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.status import WS_1012_SERVICE_RESTART
from starlette.websockets import WebSocket, WebSocketDisconnect

from runfall.api.endpoint import parse_query
from runfall.api.errors import ApiError, bad_request
from runfall.feed import Feed, Subscription
from runfall.model import KINDS
from runfall.store import CorruptionError


class SubscriptionQuery(msgspec.Struct):
    session: str | None = None
    agent: str | None = None
    kinds: str = ",".join(KINDS)
    since: str | None = None
    status: bool = False
    message_refs: bool = False

    def subscription(self) -> Subscription:
        named = {name.strip() for name in self.kinds.split(",")}
        if unknown := named.difference(KINDS):
            raise bad_request(f"?kinds= has {min(unknown)!r}, which is none of {', '.join(KINDS)}.")
        kinds = frozenset(kind for kind in KINDS if kind in named)
        return Subscription(
            session=self.session, agent=self.agent, kinds=kinds, message_refs=self.message_refs
        )


def websocket_routes(feed: Feed, status: Callable[[], object], max_subscribers: int) -> list[BaseRoute]:
    capacity = asyncio.Semaphore(max_subscribers)

    async def subscribe(socket: WebSocket) -> None:
        try:
            query = parse_query(socket.query_params, SubscriptionQuery)
            wanted = query.subscription()
            if capacity.locked():
                raise _full(max_subscribers)
        except ApiError as refusal:
            await socket.send_denial_response(refusal.response())
            return
        async with capacity:
            await socket.accept()
            frames = feed.frames(wanted, query.since, status if query.status else None)
            async with asyncio.TaskGroup() as tasks:
                sending = tasks.create_task(_send(socket, frames))
                while (await socket.receive())["type"] != "websocket.disconnect":
                    pass
                sending.cancel()

    async def explain(_: Request) -> Response:
        """A browser cannot read why its WebSocket was refused, so the page asks again over plain HTTP."""
        if capacity.locked():
            raise _full(max_subscribers)
        message = "/ws is a WebSocket. A proxy must pass on the Upgrade and Connection headers."
        raise ApiError(426, "upgrade_required", message, {"Upgrade": "websocket"})

    return [WebSocketRoute("/ws", subscribe), Route("/ws", explain, methods=["GET", "POST"])]


async def _send(socket: WebSocket, frames: AsyncGenerator[str]) -> None:
    with contextlib.suppress(WebSocketDisconnect):
        async with contextlib.aclosing(frames):
            try:
                async for frame in frames:
                    await socket.send_text(frame)
            except CorruptionError:
                await socket.close(WS_1012_SERVICE_RESTART, "The store is damaged.")


def _full(limit: int) -> ApiError:
    message = f"There are already {limit} subscribers. Close one, or raise --max-subscribers."
    return ApiError(503, "too_many_subscribers", message, {"Retry-After": "5"})

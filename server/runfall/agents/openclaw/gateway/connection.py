"""One WebSocket to a gateway: the login, requests and their answers, and the stream of events."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from websockets.asyncio.client import ClientConnection, connect

from runfall.agents.fields import Json, as_count, as_dict, as_list, as_text, epoch_ms
from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.failures import (
    GatewayError,
    RequestError,
    explain_refusal,
    missing_scope,
)
from runfall.agents.openclaw.gateway.handshake import SCOPE, connect_params
from runfall.agents.openclaw.gateway.pinning import pinned
from runfall.tail.records import MAX_RECORD_BYTES, parse

# All that runfall ever asks of a gateway. None of it changes a session.
Method = Literal[
    "connect", "sessions.list", "sessions.subscribe", "sessions.messages.subscribe", "chat.history"
]

_LOGIN_SECONDS = 20
_ANSWER_SECONDS = 50
_USUAL_TICK_MS = 30_000
_MISSED_TICKS = 2.5
_READING_SCOPES = (SCOPE, "operator.write", "operator.admin")

_unlogged = logging.Logger("unlogged", logging.CRITICAL + 1)  # websockets would log the token


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # following a redirect would send the token to another address


@dataclass(frozen=True, slots=True)
class Hello:
    """What a gateway says about itself at login."""

    protocol: int
    version: str | None
    methods: frozenset[str]
    ts: int
    booted_ts: int  # 0 if it does not say


class Connection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._answers: dict[str, asyncio.Future[Json]] = {}
        self._silence_seconds = _USUAL_TICK_MS * _MISSED_TICKS / 1000

    async def log_in(self, key: Ed25519PrivateKey | None, address: Address) -> Hello:
        """Answer the gateway's challenge. Without a device `key`, sign with a throwaway one."""
        signer = key or Ed25519PrivateKey.generate()
        async with asyncio.timeout(_LOGIN_SECONDS):
            while (frame := await self._receive() or {}).get("event") != "connect.challenge":
                pass
            challenge = as_dict(frame.get("payload"))
            ts = epoch_ms(challenge.get("ts")) or 0
            request_id = await self._send(
                "connect", connect_params(signer, address.token, str(challenge.get("nonce")), ts)
            )
            while (frame := await self._receive() or {}).get("id") != request_id:
                pass
        try:
            hello = _payload("connect", frame)
        except RequestError as refused:
            raise explain_refusal(refused, address, keeps_key=key is not None) from None
        scopes = as_dict(hello.get("auth")).get("scopes")
        if isinstance(scopes, list) and not any(scope in _READING_SCOPES for scope in scopes):
            raise missing_scope()
        tick_ms = as_count(as_dict(hello.get("policy")).get("tickIntervalMs")) or _USUAL_TICK_MS
        self._silence_seconds = tick_ms * _MISSED_TICKS / 1000
        methods = as_dict(hello.get("features")).get("methods")
        uptime = as_count(as_dict(hello.get("snapshot")).get("uptimeMs"))
        return Hello(
            protocol=as_count(hello.get("protocol")),
            version=as_text(as_dict(hello.get("server")).get("version")) or None,
            methods=frozenset(filter(as_text, as_list(methods))),
            ts=ts,
            booted_ts=ts - uptime if uptime else 0,
        )

    async def request(self, method: Method, params: Json) -> Json:
        """Send a request and wait for its answer. Another task must be awaiting `next_event`."""
        request_id = str(next(self._ids))
        answer = self._answers[request_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self._send(method, params, request_id)
                return _payload(method, await answer)
        except TimeoutError:
            cause = f"The gateway did not answer {method} in {_ANSWER_SECONDS} s."
            raise GatewayError(cause, "It may be overloaded: try again.") from None
        finally:
            del self._answers[request_id]

    async def next_event(self) -> Json | None:
        """Return the next event frame, or `None` for one that is not JSON. Delivers answers meanwhile."""
        while (frame := await self._receive()) and frame.get("type") == "res":
            answer = self._answers.get(str(frame.get("id")))
            if answer and not answer.done():
                answer.set_result(frame)
        return frame

    async def _send(self, method: Method, params: Json, request_id: str = "0") -> str:
        request = {"type": "req", "id": request_id, "method": method, "params": params}
        await self._socket.send(msgspec.json.encode(request), text=True)
        return request_id

    async def _receive(self) -> Json | None:
        try:
            async with asyncio.timeout(self._silence_seconds):
                data = await self._socket.recv(decode=False)
        except TimeoutError:
            cause = f"The gateway sent nothing for {self._silence_seconds:.0f} s, not even a tick."
            raise GatewayError(cause, "If it does not come back, run `openclaw gateway status`.") from None
        try:
            return as_dict(parse(data))
        except ValueError:
            return None


@asynccontextmanager
async def open_connection(address: Address) -> AsyncIterator[Connection]:
    async with _Connect(
        address.url,
        **(pinned(address.fingerprint) if address.fingerprint else {}),
        proxy=None,
        compression=None,
        max_size=MAX_RECORD_BYTES,  # a gateway's own limit is 25 MiB
        open_timeout=10,
        close_timeout=1,
        ping_interval=None,  # ticks show that the gateway is alive, and a busy one answers pings late
        user_agent_header="runfall",
        logger=_unlogged,
    ) as socket:
        yield Connection(socket)


def _payload(method: Method, answer: Json) -> Json:
    if answer.get("ok") is not True:
        raise RequestError(method, as_dict(answer.get("error")))
    return as_dict(answer.get("payload"))

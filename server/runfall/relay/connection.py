"""Connects to NATS and its stream. Any fault ends the connection, so reconnecting is the only recovery."""

import asyncio
import errno
import logging
import secrets
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from nats import errors
from nats.aio.client import Client
from nats.js import api
from nats.js import errors as js_errors

from runfall.backoff import Backoff
from runfall.health import Health, ProblemError
from runfall.relay import wire
from runfall.relay.address import Address

STREAM = "RUNFALL"
KEEP_DAYS = 7
KEEP_BYTES = 1024**3
TIMEOUT_SECONDS = 20
CLOSE_SECONDS = 1
_DAY_SECONDS = 86_400
_NAME_IN_USE = 10058
_ID_PREFIX = "runfall stream "

log = logging.getLogger(__name__)


class StreamState(NamedTuple):
    id: str  # a recreated stream has a new one
    first_seq: int
    last_seq: int
    retention: str


class StreamChangedError(Exception):
    """The stream or its consumer was deleted, so the connection must start over."""


class Connection:
    def __init__(self) -> None:
        self.client = Client()
        self.jetstream = self.client.jetstream(timeout=TIMEOUT_SECONDS)
        self.lost = asyncio.Event()
        self.last_error: Exception | None = None  # more specific than what the library raises

    async def open(self, address: Address, name: str) -> None:
        user, password, token = address.login
        await self.client.connect(
            address.servers,
            user=user,
            password=password,
            token=token,
            name=name,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=5,
            ping_interval=10,
            error_cb=self._on_error,
            closed_cb=self._on_close,
            user_credentials=str(address.creds) if address.creds else None,
            nkeys_seed_str=address.nkey.read_text("ascii").strip() if address.nkey else None,
            tls=address.tls,
            tls_handshake_first=address.tls_first,
        )

    async def stream(self) -> StreamState:
        """Describes the stream, and creates it if it is missing. An existing one keeps its limits."""
        try:
            info = await self.jetstream.stream_info(STREAM)
        except js_errors.NotFoundError:
            await self._create_stream()
            info = await self.jetstream.stream_info(STREAM)
        return StreamState(_id_of(info), info.state.first_seq, info.state.last_seq, _retention(info.config))

    async def _create_stream(self) -> None:
        try:
            await self.jetstream.add_stream(
                name=STREAM,
                description=_ID_PREFIX + secrets.token_hex(8),
                subjects=[f"{wire.ROWS}.>"],
                max_age=KEEP_DAYS * _DAY_SECONDS,
                max_bytes=KEEP_BYTES,
                discard=api.DiscardPolicy.OLD,
                storage=api.StorageType.FILE,
            )
        except js_errors.APIError as error:
            if error.err_code != _NAME_IN_USE:  # another machine was quicker
                raise

    async def _on_error(self, error: Exception) -> None:
        self.last_error = error
        if _says(error, "permissions violation") or isinstance(error, errors.SlowConsumerError):
            self.lost.set()

    async def _on_close(self) -> None:
        self.lost.set()


class Connector:
    """Reconnects with backoff, and keeps `health.failure` up to date. Each change of it calls `on_change`."""

    def __init__(
        self, address: Address, name: str, health: Health, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._address = address
        self._name = name
        self._health = health
        self._on_change = on_change
        self._backoff = Backoff(0.2, 4, jitter=True)

    async def run(self, work: Callable[[Connection], Awaitable[None]]) -> None:
        """Runs `work` on one connection after another, until it is cancelled."""
        while not _is_cancelled():
            connection = Connection()
            try:
                await connection.open(self._address, self._name)
                if not _is_cancelled():
                    await _until_lost(connection, work)
            except StreamChangedError:
                pass
            except Exception as error:
                self._report(_explain(connection.last_error or error))
            finally:
                with suppress(Exception):
                    await asyncio.wait_for(connection.client.close(), CLOSE_SECONDS)
            await asyncio.sleep(self._backoff.next_delay())

    def mark_working(self) -> None:
        """`work` calls this once it has used the stream. A login alone does not prove that it can."""
        self._backoff.reset()
        if self._health.failure:
            self._health.failure = None
            log.warning("%s: Connected.", self._address.location)
            self._on_change()

    def _report(self, failure: ProblemError) -> None:
        if str(failure) != str(self._health.failure):
            self._health.failure = failure
            log.warning("%s: %s", self._address.location, failure)
            self._on_change()


def _is_cancelled() -> bool:
    """Whether this task was cancelled. A wait that times out at the same moment swallows the exception."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def _until_lost(connection: Connection, work: Callable[[Connection], Awaitable[None]]) -> None:
    connection.last_error = None  # it may be from a server of the cluster that was tried first
    working, lost = asyncio.ensure_future(work(connection)), asyncio.ensure_future(connection.lost.wait())
    try:
        await asyncio.wait([working, lost], return_when=asyncio.FIRST_COMPLETED)
    finally:
        lost.cancel()
        while working.cancel():  # repeated, as a cancellation can be swallowed
            await asyncio.wait([working], timeout=0.1)
    raise (None if working.cancelled() else working.exception()) or errors.ConnectionClosedError()


def _explain(error: Exception) -> ProblemError:
    """Words the failure ourselves, because the library's message could quote the URL or a key."""
    if _says(error, "authorization") or _says(error, "authentication"):
        return ProblemError("NATS refused the login.", "Check the --nats URL, --nats-creds or --nats-nkey.")
    if _says(error, "permissions violation"):
        return ProblemError("NATS denies this user a subject.", "Grant those listed in docker/nats.conf.")
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = f"The certificate of NATS was refused: {error.verify_message}."
        return ProblemError(
            detail, "Use the name that it was issued for, and name its authority with --nats-ca."
        )
    if isinstance(error, ssl.SSLError | errors.SecureConnWantedError):
        fix = "Check that it has TLS on, and whether it wants --nats-cert or --nats-tls-first."
        return ProblemError("No TLS connection could be made to NATS.", fix)
    if isinstance(error, js_errors.APIError) and error.description:
        fix = f"Check the limits of its account, its disk and the stream {STREAM}."
        return ProblemError(f"JetStream refused: {error.description}.", fix)
    if isinstance(error, js_errors.Error | errors.NoRespondersError):
        fix = f"Start nats-server with -js, and let the stream {STREAM} take {wire.ROWS}.>."
        return ProblemError("JetStream does not answer.", fix)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ProblemError(
            "What was sent cannot be noted.", "Make room on the disk of runfall's data folder."
        )
    if isinstance(error, OSError | errors.Error):
        fix = "Check that it runs, and if it has TLS, whether it wants --nats-cert. It is tried again."
        return ProblemError("NATS cannot be reached.", fix, transient=True)
    fix = "Check any --nats-creds or --nats-nkey file. It is tried again."
    return ProblemError(f"Using NATS failed ({type(error).__name__}).", fix)


def _says(error: Exception, words: str) -> bool:
    return isinstance(error, errors.Error) and words in str(error).lower()


def _id_of(info: api.StreamInfo) -> str:
    """The id in its description, or else its creation time, which NATS may change if the stream is edited."""
    description = info.config.description or ""
    return description if description.startswith(_ID_PREFIX) else str(info.created)


def _retention(config: api.StreamConfig) -> str:
    days = f"{config.max_age / _DAY_SECONDS:.3g} days" if config.max_age else None
    size = f"{config.max_bytes / 1024**2:,.0f} MiB" if config.max_bytes and config.max_bytes > 0 else None
    limits = " or ".join(filter(None, (days, size)))
    return f"The stream keeps up to {limits}." if limits else "The stream has no limit of age or size."

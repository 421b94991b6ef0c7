"""The connection to the broker and its stream. After any fault it is made anew, so there is one way back."""

import asyncio
import errno
import logging
import random
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from nats import errors
from nats.aio.client import Client
from nats.js import api
from nats.js import errors as js_errors

from runfall.relay import wire
from runfall.relay.address import Address

STREAM = "RUNFALL"
KEEP_DAYS = 7
KEEP_BYTES = 1024**3
TIMEOUT_SECONDS = 20
FIRST_RETRY_SECONDS = 0.2
LAST_RETRY_SECONDS = 4.0
_DAY_SECONDS = 86_400

log = logging.getLogger(__name__)


class Trouble(NamedTuple):
    """Neither text holds a secret."""

    detail: str
    fix: str
    is_passing: bool = False


class StreamState(NamedTuple):
    id: str  # a stream that is made again has another
    first_seq: int
    last_seq: int
    retention: str


class StreamChangedError(Exception):
    """What was known of the stream holds no longer."""


class Connection:
    def __init__(self) -> None:
        self.client = Client()
        self.jetstream = self.client.jetstream(timeout=TIMEOUT_SECONDS)
        self.lost = asyncio.Event()
        self.cause: Exception | None = None  # the library tells its callback more than it raises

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
            error_cb=self._note,
            closed_cb=self._lose,
            user_credentials=str(address.creds) if address.creds else None,
            nkeys_seed_str=address.nkey.read_text("ascii").strip() if address.nkey else None,
            tls=address.tls,
            tls_handshake_first=address.tls_first,
        )

    async def stream(self) -> StreamState:
        """It is made if it is missing. One that exists keeps the limits that its owner gave it."""
        try:
            info = await self.jetstream.stream_info(STREAM)
        except js_errors.NotFoundError:
            await self.jetstream.add_stream(
                name=STREAM,
                subjects=[f"{wire.ROWS}.>"],
                max_age=KEEP_DAYS * _DAY_SECONDS,
                max_bytes=KEEP_BYTES,
                discard=api.DiscardPolicy.OLD,
                storage=api.StorageType.FILE,
            )
            info = await self.jetstream.stream_info(STREAM)
        return StreamState(
            str(info.created), info.state.first_seq, info.state.last_seq, _retention(info.config)
        )

    async def _note(self, error: Exception) -> None:
        self.cause = error
        if _says(error, "permissions violation") or isinstance(error, errors.SlowConsumerError):
            self.lost.set()

    async def _lose(self) -> None:
        self.lost.set()


class Connector:
    def __init__(self, address: Address, name: str, changed: Callable[[], None] = lambda: None) -> None:
        self.trouble: Trouble | None = None
        self._address = address
        self._name = name
        self._changed = changed
        self._retry_seconds = FIRST_RETRY_SECONDS

    async def keep(self, work: Callable[[Connection], Awaitable[None]]) -> None:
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
                self._report(_explained(connection.cause or error))
            finally:
                with suppress(Exception):
                    await asyncio.wait_for(connection.client.close(), 1)
            await asyncio.sleep(self._retry_seconds * random.uniform(0.5, 1))
            self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    def works(self) -> None:
        self._retry_seconds = FIRST_RETRY_SECONDS
        if self.trouble:
            self.trouble = None
            log.warning("%s: Connected.", self._address.location)
            self._changed()

    def _report(self, trouble: Trouble) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            log.warning("%s: %s %s", self._address.location, trouble.detail, trouble.fix)
            self._changed()


def _is_cancelled() -> bool:
    """A cancellation that meets the end of a timed wait, here or in the library, is not raised."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def _until_lost(connection: Connection, work: Callable[[Connection], Awaitable[None]]) -> None:
    connection.cause = None  # it may be that of a cluster's other server
    working, lost = asyncio.ensure_future(work(connection)), asyncio.ensure_future(connection.lost.wait())
    try:
        await asyncio.wait([working, lost], return_when=asyncio.FIRST_COMPLETED)
    finally:
        lost.cancel()
        while working.cancel():  # again if it was not raised
            await asyncio.wait([working], timeout=0.1)
    raise (None if working.cancelled() else working.exception()) or errors.ConnectionClosedError()


def _explained(error: Exception) -> Trouble:
    """In our own words: the library's could quote the URL or a key."""
    if _says(error, "authorization") or _says(error, "authentication"):
        return Trouble("NATS refused the login.", "Check the --nats URL, --nats-creds or --nats-nkey.")
    if _says(error, "permissions violation"):
        return Trouble("NATS denies this user a subject.", "Grant those listed in docker/nats.conf.")
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = f"The certificate of NATS was refused: {error.verify_message}."
        return Trouble(detail, "Use the name that it was issued for, and name its authority with --nats-ca.")
    if isinstance(error, ssl.SSLError | errors.SecureConnWantedError):
        fix = "Check that it has TLS on, and whether it wants --nats-cert or --nats-tls-first."
        return Trouble("No TLS connection could be made to NATS.", fix)
    if isinstance(error, js_errors.APIError) and error.description:
        fix = f"Check the limits of its account, its disk and the stream {STREAM}."
        return Trouble(f"JetStream refused: {error.description}.", fix)
    if isinstance(error, js_errors.Error | errors.NoRespondersError):
        fix = f"Start nats-server with -js, and let the stream {STREAM} take {wire.ROWS}.>."
        return Trouble("JetStream does not answer.", fix)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Trouble("What was sent cannot be noted.", "Make room on the disk of runfall's data folder.")
    if isinstance(error, OSError | errors.Error):
        fix = "Check that it runs, and if it has TLS, whether it wants --nats-cert. It is tried again."
        return Trouble("NATS cannot be reached.", fix, is_passing=True)
    fix = "Check any --nats-creds or --nats-nkey file. It is tried again."
    return Trouble(f"Using NATS failed ({type(error).__name__}).", fix)


def _says(error: Exception, words: str) -> bool:
    return isinstance(error, errors.Error) and words in str(error).lower()


def _retention(config: api.StreamConfig) -> str:
    days = f"{config.max_age / _DAY_SECONDS:.3g} days" if config.max_age else None
    size = f"{config.max_bytes / 1024**2:,.0f} MiB" if config.max_bytes and config.max_bytes > 0 else None
    limits = " or ".join(filter(None, (days, size)))
    return f"The stream keeps up to {limits}." if limits else "The stream has no limit of age or size."

"""Carries news from the store to another program, on a thread of its own: a dead receiver delays nothing."""

import logging
import threading
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import msgspec

from runfall.ids import digest
from runfall.source import SourceStatus
from runfall.store import Reader

PAUSE_SECONDS = 0.25  # between looks, however busy the store is
FIRST_RETRY_SECONDS = 1.0
LAST_RETRY_SECONDS = 30.0

State = TypeVar("State", bound=msgspec.Struct)
log = logging.getLogger(__name__)


class DeliveryError(Exception):
    """Worth another try. Neither text may hold a secret."""

    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.detail, self.fix = detail, fix


class Receiver(Protocol):
    name: str
    location: str  # safe to show
    refused: int  # things that it will never take

    def deliver(self, reader: Reader) -> bool:
        """Send what is due. Returns whether more may be due even if the store does not change."""


class Notebook(Generic[State]):
    """What a receiver has had so far. It outlives a restart."""

    def __init__(self, data_dir: Path, address: str, kind: type[State]) -> None:
        self._path = data_dir / "sent" / f"{digest(address)}.json"
        try:
            self.state = msgspec.json.decode(self._path.read_bytes(), type=kind)
        except (OSError, msgspec.DecodeError):
            self.state = kind()

    def save(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        draft = self._path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(self.state))
        draft.replace(self._path)


class Courier:
    def __init__(self, receiver: Receiver, reader: Reader) -> None:
        self._receiver = receiver
        self._reader = reader
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._failure: DeliveryError | None = None

    def start(self) -> None:
        self._wake.set()
        threading.Thread(target=self._run, name=f"runfall-{self._receiver.name}", daemon=True).start()

    def stop(self) -> None:
        """Does not wait: a delivery that is cut short is made again after the next start."""
        self._stopping.set()
        self._wake.set()

    def wake(self, *_: object) -> None:
        self._wake.set()

    def trouble(self) -> list[SourceStatus]:
        receiver, failure = self._receiver, self._failure
        if failure is None and not receiver.refused:
            return []
        status = SourceStatus(
            name=receiver.name,
            location=receiver.location,
            state="error" if failure else "warning",
            detail=failure.detail if failure else f"It refused {receiver.refused} of the things sent to it.",
            fix=failure.fix if failure else "Its own log says why; it may limit their size.",
            skipped=receiver.refused,
        )
        return [status]

    def _run(self) -> None:
        retry_seconds = FIRST_RETRY_SECONDS
        while self._wake.wait() and not self._stopping.is_set():
            self._wake.clear()
            if self._attempt():
                self._wake.set()
            if self._failure:
                self._stopping.wait(retry_seconds)
                retry_seconds = min(2 * retry_seconds, LAST_RETRY_SECONDS)
            else:
                self._stopping.wait(PAUSE_SECONDS)
                retry_seconds = FIRST_RETRY_SECONDS

    def _attempt(self) -> bool:
        try:
            more = self._receiver.deliver(self._reader)
        except Exception as error:
            unexpected = DeliveryError(f"Sending failed ({type(error).__name__}).", "It is tried again.")
            failure = error if isinstance(error, DeliveryError) else unexpected
            if self._failure is None:
                log.warning("%s: %s %s", self._receiver.location, failure.detail, failure.fix)
            self._failure = failure
            return True
        self._failure = None
        return more

"""Asks Codex's daemon which threads wait for approval, which no rollout records.

The socket is a control channel that could also approve and prompt. So this sends only `initialize`,
`initialized`, `thread/loaded/list` and `thread/read`, answers no request, and never starts the daemon.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from websockets.sync.client import ClientConnection, unix_connect

from runfall import __version__
from runfall.agents.fields import Json, as_dict, as_list, as_text, member
from runfall.processes import Reason
from runfall.worker import Worker

# The daemon puts any other client's name into the User-Agent of all its later requests to the model's
# provider. It leaves out this one, which is Codex's own.
_CLIENT = {"name": "codex_app_server_daemon", "title": "runfall", "version": __version__}
_REASONS: dict[str, Reason] = {"waitingOnApproval": "approval", "waitingOnUserInput": "question"}
_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = 5
_STOP_SECONDS = 0.5  # how soon a quiet connection notices that it is to close
_MAX_MESSAGE_BYTES = 16 * 2**20

log = logging.getLogger(__name__)


class Daemon:
    """Implements `processes.Approvals`. It follows the daemon on a thread of its own, until `close`."""

    def __init__(self, socket: Path) -> None:
        self.waiting: Mapping[str, Reason | None] | None = None
        self._socket = socket
        self._worker = Worker("codex-daemon", self._run)
        self._worker.start()

    def close(self) -> None:
        self._worker.stop(timeout=0)

    def _run(self) -> None:
        while not self._worker.is_stopping:
            try:
                self._follow()
            except Exception:  # without the daemon, the probe still sees a command that has no process
                log.debug("cannot follow %s", self._socket, exc_info=True)
            self.waiting = {}
            self._worker.sleep(_RETRY_SECONDS)

    def _follow(self) -> None:
        with unix_connect(
            str(self._socket.resolve()),  # a link, as a path below the home may be too long for a socket
            compression=None,
            open_timeout=_TIMEOUT_SECONDS,
            ping_interval=None,
            max_size=_MAX_MESSAGE_BYTES,
        ) as connection:
            threads = _Threads(connection)
            threads.load()
            while not self._worker.is_stopping:
                self.waiting = dict(threads.waiting)
                with suppress(TimeoutError):
                    threads.receive(_STOP_SECONDS)


class _Threads:
    """The loaded threads, as one connection tells of them. The daemon announces every change unasked."""

    def __init__(self, connection: ClientConnection) -> None:
        self.waiting: dict[str, Reason | None] = {}
        self._connection = connection
        self._request_ids = count(1)

    def load(self) -> None:
        self._request("initialize", {"clientInfo": _CLIENT})
        self._connection.send(json.dumps({"method": "initialized"}))
        for thread in map(as_text, as_list(self._request("thread/loaded/list", {}).get("data"))):
            found = self._request("thread/read", {"threadId": thread})
            self._note(thread, member(found.get("thread"), "status"))

    def receive(self, timeout: float) -> Json:
        message = as_dict(json.loads(self._connection.recv(timeout)))
        match message:
            case {"method": "thread/status/changed", "params": {"threadId": str(thread), "status": status}}:
                self._note(thread, status)
        return message

    def _request(self, method: str, params: Json) -> Json:
        """Returns the result. It is empty after an error, as for a thread that was unloaded meanwhile."""
        request_id = next(self._request_ids)
        self._connection.send(json.dumps({"id": request_id, "method": method, "params": params}))
        while True:
            message = self.receive(_TIMEOUT_SECONDS)
            if message.get("id") == request_id and "method" not in message:
                return as_dict(message.get("result"))

    def _note(self, thread: str, status: object) -> None:
        if member(status, "type") in ("active", "idle"):
            flags = as_list(member(status, "activeFlags"))
            self.waiting[thread] = next((reason for flag, reason in _REASONS.items() if flag in flags), None)
        else:
            self.waiting.pop(thread, None)

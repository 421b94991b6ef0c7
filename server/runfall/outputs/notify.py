"""Tells a person of each alert once, through any service that apprise knows."""

import logging
import re
import sqlite3
from collections.abc import Callable, Collection
from pathlib import Path
from urllib.parse import urlsplit

import apprise
import msgspec

from runfall.agents import installed
from runfall.clock import wall_clock
from runfall.health import Health, ProblemError
from runfall.ids import session_of
from runfall.masking import mask_secrets
from runfall.model import Alert, AlertKind, Session
from runfall.outputs.state_file import StateFile
from runfall.paths import project_of
from runfall.store import Reader, queries
from runfall.store.queries import Key
from runfall.text import printable_line

MAX_REMEMBERED_ALERTS = 2000
QUICK_RUN_MS = 30_000
HEADLINES: dict[AlertKind, str] = {
    "waiting": "Needs you",
    "stuck": "Looks stuck",
    "loop": "Keeps failing",
    "finished": "Your turn",
    "failed": "Failed",
    "died": "Died",
    "conflict": "Conflict",
    "retrying": "Retrying",
}
_TONES = {
    "finished": apprise.NotifyType.SUCCESS,
    "failed": apprise.NotifyType.FAILURE,
    "died": apprise.NotifyType.FAILURE,
}
# Chat services act on these even in plain text: they ping people or make links.
_MARKUP = re.compile(r"(<)(?=[!@#]|\w+:)|(@)(?=everyone|here|channel|all\b|room)|(\])(?=\()")


class SentAlerts(msgspec.Struct, frozen=True):
    alert_ids: list[str] = []


def service_at(url: str) -> apprise.Apprise:
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # it would quote the URL, which is a secret
    service = apprise.Apprise()
    if not service.add(url):
        raise ValueError(
            "apprise knows no such service. Write it like ntfys://HOST/TOPIC or json://HOST/PATH."
        )
    return service


def send_test(url: str) -> bool:
    """Returns whether the service took it."""
    return _notify(service_at(url), "Test from runfall", "Alerts will arrive here.", apprise.NotifyType.INFO)


class Notifier:
    """Sends the alerts that are in force. One that ends before it could be sent is dropped."""

    def __init__(
        self,
        url: str,
        data_dir: Path,
        page_url: str,
        *,
        kinds: Collection[str] = (),
        after_ms: int = 0,
        clock: Callable[[], int] = wall_clock,
    ) -> None:
        """With no `kinds`, all are sent. Each is held back until it has lasted `after_ms`."""
        self.health = Health("notify", f"{urlsplit(url).scheme}://…")
        self._service = service_at(url)
        self._file = StateFile(data_dir, url, SentAlerts)
        self._page_url = page_url
        self._kinds = kinds or HEADLINES
        self._after_ms = after_ms
        self._clock = clock

    def deliver(self, reader: Reader) -> bool:
        sent = self._file.state.alert_ids
        with reader.transaction() as db:
            unsent = [
                alert
                for alert in queries.alerts(db)
                if alert.kind in self._kinds and alert.id not in sent and not _finished_quickly(db, alert)
            ]
            due = [(alert, queries.session(db, alert.session_id)) for alert in unsent if self._is_due(alert)]
        for alert, session in due:
            self._send(alert, session)
            sent = [*sent[-MAX_REMEMBERED_ALERTS:], alert.id]
            self._file.save(SentAlerts(sent))
        return len(due) < len(unsent)

    def _is_due(self, alert: Alert) -> bool:
        return not self._after_ms or self._clock() >= alert.start_ts + self._after_ms

    def _send(self, alert: Alert, session: Session | None) -> None:
        title = HEADLINES[alert.kind] + (f": {_safe(session.title)}" if session and session.title else "")
        lines = [_safe(alert.text), *([_safe(_origin(session))] if session else []), self._link(alert)]
        tone = _TONES.get(alert.kind, apprise.NotifyType.WARNING)
        if not _notify(self._service, title, "\n".join(lines), tone):
            raise ProblemError(
                "A notification was not taken.", "Check the --notify URL and its service. It is tried again."
            )

    def _link(self, alert: Alert) -> str:
        if alert.call_id is None:
            return f"{self._page_url}#/sessions/{alert.session_id}/monitor"
        return f"{self._page_url}#/sessions/{session_of(alert.call_id)}/monitor?call={alert.call_id}"


def _notify(service: apprise.Apprise, title: str, body: str, tone: apprise.NotifyType) -> bool:
    return bool(service.notify(body, title, tone, body_format=apprise.NotifyFormat.TEXT))


def _finished_quickly(db: sqlite3.Connection, alert: Alert) -> bool:
    """Whether the person is probably still watching. The time counts from their prompt, not from a wake."""
    run = queries.run(db, alert.run_id) if alert.kind == "finished" and alert.run_id else None
    while run and alert.start_ts - run.start_ts < QUICK_RUN_MS:
        earlier = queries.runs(db, run.session_id, Key(run.idx, run.id), 1)
        if run.trigger == "prompt" or not earlier:
            return True
        run = earlier[0]
    return False


def _origin(session: Session) -> str:
    agent = installed().get(session.agent)
    parts = (project_of(session.cwd), agent.label if agent else session.agent, session.host)
    return " · ".join(filter(None, parts))


def _safe(text: str) -> str:
    """Untrusted text as one line, with its secrets masked and its markup broken up."""
    return _MARKUP.sub(r"\g<0> ", mask_secrets(printable_line(text)))

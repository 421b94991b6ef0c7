"""Tells a person of each alert once, through any service that apprise knows."""

import logging
import re
from pathlib import Path
from urllib.parse import urlsplit

import apprise
import msgspec

from runfall.health import Health, ProblemError
from runfall.ids import session_of
from runfall.model import Alert, AlertKind, Session
from runfall.outputs.state_file import StateFile
from runfall.store import Reader, queries
from runfall.text import printable_line

MAX_REMEMBERED_ALERTS = 2000
HEADLINES: dict[AlertKind, str] = {
    "waiting": "Needs you",
    "stuck": "Looks stuck",
    "loop": "Keeps failing",
    "finished": "Your turn",
    "failed": "Failed",
    "died": "Died",
    "retrying": "Retrying",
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


class Notifier:
    """Sends the alerts that are in force. One that ends before it could be sent needs nobody any more."""

    def __init__(self, url: str, data_dir: Path, page_url: str) -> None:
        self.health = Health("notify", f"{urlsplit(url).scheme}://…")
        self._service = service_at(url)
        self._file = StateFile(data_dir, url, SentAlerts)
        self._page_url = page_url

    def deliver(self, reader: Reader) -> bool:
        sent = self._file.state.alert_ids
        with reader.transaction() as db:
            alerts = [alert for alert in queries.alerts(db, None, queries.ALL) if alert.id not in sent]
            due = [(alert, queries.session(db, alert.session_id)) for alert in alerts]
        for alert, session in due:
            self._send(alert, session)
            sent = [*sent[-MAX_REMEMBERED_ALERTS:], alert.id]
            self._file.save(SentAlerts(sent))
        return False

    def _send(self, alert: Alert, session: Session | None) -> None:
        title = HEADLINES[alert.kind] + (
            f": {_defuse_markup(session.title)}" if session and session.title else ""
        )
        delivered = self._service.notify(
            title=title,
            body=f"{_defuse_markup(alert.text)}\n{self._link(alert)}",
            notify_type=apprise.NotifyType.WARNING,
            body_format=apprise.NotifyFormat.TEXT,
        )
        if not delivered:
            raise ProblemError(
                "A notification was not taken.", "Check the --notify URL and its service. It is tried again."
            )

    def _link(self, alert: Alert) -> str:
        if alert.call_id is None:
            return f"{self._page_url}#/sessions/{alert.session_id}/monitor"
        return f"{self._page_url}#/sessions/{session_of(alert.call_id)}/monitor?call={alert.call_id}"


def _defuse_markup(text: str) -> str:
    return _MARKUP.sub(r"\g<0> ", printable_line(text))

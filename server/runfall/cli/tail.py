"""`runfall tail`: one more subscriber of a running runfall."""

import json
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, get_args
from urllib.parse import parse_qsl, urlencode, urlsplit

import click

from runfall.agents import installed
from runfall.backoff import Backoff
from runfall.cli.options import option
from runfall.cli.tail_lines import CallTransitions, Row, as_json, as_text
from runfall.model import CallStatus, Family
from runfall.text import printable_line

if TYPE_CHECKING:
    from websockets.http11 import Response

SILENCE_SECONDS = 45  # three heartbeats


@click.command()
@option(
    "--url",
    default="http://127.0.0.1:8417",
    metavar="URL",
    show_default=True,
    help="The running runfall, as it printed it.",
)
@option("--token", metavar="TOKEN", help="Its token, if the URL has none.")
@option("--session", metavar="ID", help="Only this session and its subagents.")
@option("--agent", type=click.Choice(list(installed())), help="Only this agent.")
@option(
    "--family",
    "families",
    type=click.Choice(get_args(Family)),
    multiple=True,
    help="Only tools of this family. Repeatable.",
)
@option(
    "--status",
    "statuses",
    type=click.Choice(get_args(CallStatus)),
    multiple=True,
    help="Only calls with this status. Repeatable.",
)
@option("--json", "wants_json", is_flag=True, help="One JSON object a line.")
def tail(
    url: str,
    token: str | None,
    session: str | None,
    agent: str | None,
    families: tuple[str, ...],
    statuses: tuple[str, ...],
    wants_json: bool,
) -> None:
    """Print tool calls as they open and close."""
    transitions = CallTransitions()
    query = {"kinds": "sessions,calls", "session": session or "", "agent": agent or ""}
    for frame in _frames(url, token, query):
        if session and frame["type"] == "snapshot" and not frame.get("sessions"):
            click.echo(f"There is no session {session!r} yet. /api/sessions lists the ids.", err=True)
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        for call, owner in transitions.take(frame):
            if (not families or call["family"] in families) and (not statuses or call["status"] in statuses):
                click.echo(as_json(call, owner) if wants_json else as_text(call, owner, width))


def _frames(url: str, token: str | None, query: Mapping[str, str]) -> Iterator[Row]:
    """Yields frames for ever. After any break, it reconnects and resumes from the last cursor."""
    from websockets.exceptions import InvalidStatus, WebSocketException
    from websockets.sync.client import connect

    address, token_in_url = _address(url)
    headers = {"Authorization": f"Bearer {token}"} if (token := token or token_in_url) else {}
    cursor, backoff = "", Backoff(0.1, 2)
    while True:
        try:
            target = f"{address}?{urlencode({**query, 'since': cursor})}"
            # No pings: while a pager holds our output we do not read, and would miss the pong.
            with connect(target, additional_headers=headers, proxy=None, ping_interval=None) as socket:
                click.echo(f"Following {address}", err=True)
                while True:
                    frame = json.loads(socket.recv(SILENCE_SECONDS))
                    cursor = frame["cursor"]
                    backoff.reset()
                    yield frame
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code < 500:
                raise click.ClickException(_refusal(address, error.response)) from None
            if not backoff.failures:
                cause = printable_line(str(error))
                click.echo(f"No runfall answers at {address} ({cause}). Waiting for it.", err=True)
        time.sleep(backoff.next_delay())


def _address(url: str) -> tuple[str, str | None]:
    """The WebSocket of the runfall at `url`, and the token in that URL."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        scheme = {"http": "ws", "https": "wss"}.get(parts.scheme, parts.scheme)
        if scheme in ("ws", "wss") and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/ws")
            return f"{scheme}://{parts.netloc}{path}/ws", dict(parse_qsl(parts.query)).get("token")
    except ValueError:
        pass
    raise click.BadParameter("Give one like http://127.0.0.1:8417.", param_hint="--url")


def _refusal(address: str, response: "Response") -> str:
    if response.status_code == 401:
        return f"{address} needs its token. Give it with --token, or give --url the URL that runfall printed."
    try:
        return printable_line(json.loads(response.body)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return f"{address} answered {response.status_code}. Is that runfall? Name it with --url."

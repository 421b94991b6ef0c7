"""`runfall tail`: one more subscriber of a running runfall."""

import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args
from urllib.parse import urlencode

import click

from runfall.agents import installed
from runfall.agents.registry import variable_of
from runfall.backoff import Backoff
from runfall.cli.columns import terminal_width
from runfall.cli.options import Decorator, option
from runfall.cli.remote import Row, client_options, sessions_named
from runfall.cli.session_name import SESSION_HELP, only_id
from runfall.cli.tail_lines import Transition, Transitions, as_json, as_text
from runfall.client import Client, ClientError, NotRunningError
from runfall.model import CallStatus, Family
from runfall.text import printable_line

SILENCE_SECONDS = 45  # three heartbeats


def _terminal_option(name: str, text: str) -> Decorator:
    flags = f"--{name}/--no-{name}"
    return option(flags, envvar=variable_of(name), default=None, help=f"{text}  [default: on a terminal]")


@click.command()
@client_options
@option("--session", metavar="SESSION", help=f"Only this session and its subagents: {SESSION_HELP}.")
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
@_terminal_option("alerts", "Also print each alert.")
@_terminal_option("runs", "Also print the end of each run.")
@_terminal_option("names", "Add each session's title.")
def tail(
    client: Client,
    session: str | None,
    agent: str | None,
    families: tuple[str, ...],
    statuses: tuple[str, ...],
    wants_json: bool,
    alerts: bool | None,
    runs: bool | None,
    names: bool | None,
) -> None:
    """Print tool calls as they open and close."""
    is_for_person = sys.stdout.isatty() and not wants_json
    is_unfiltered = is_for_person and not (families or statuses)
    extras = {"alerts": alerts, "runs": runs}
    kinds = [
        "sessions",
        "calls",
        *(kind for kind, on in extras.items() if (is_unfiltered if on is None else on)),
    ]
    names = is_for_person if names is None else names
    transitions = Transitions()
    query = {"kinds": ",".join(kinds), "agent": agent or ""}
    for frame in _frames(client, session, query):
        if session and frame["type"] == "snapshot" and not frame.get("sessions"):
            click.echo(
                f"There is no session {session!r} yet. `runfall status` lists the active ones.", err=True
            )
        for each in transitions.take(frame):
            if each.type != "call" or _is_wanted(each, families, statuses):
                click.echo(as_json(each) if wants_json else as_text(each, terminal_width(), names=names))


def _is_wanted(call: Transition, families: Sequence[str], statuses: Sequence[str]) -> bool:
    return (not families or call.row["family"] in families) and (not statuses or call.status in statuses)


def _session_id(client: Client, name: str) -> str:
    """A name that matches nothing is kept, as it may be the id of a session that is still to come."""
    try:
        ids = [each["id"] for each in sessions_named(client, name)]
    except NotRunningError as error:
        raise ConnectionError("it cannot be reached") from error
    except ClientError:  # an older runfall takes only ids, and a refusal is repeated at the WebSocket
        ids = []
    return only_id(name, ids) if ids else name


def _frames(client: Client, session: str | None, query: Mapping[str, str]) -> Iterator[Row]:
    """Yields frames for ever. After any break, it reconnects and resumes from the last cursor."""
    from websockets.exceptions import InvalidStatus, WebSocketException
    from websockets.sync.client import connect

    address = client.url.replace("http", "ws", 1) + "/ws"  # without any password, so it can be shown
    headers = {"Authorization": f"Bearer {client.token}"} if client.token else {}
    cursor, backoff = "", Backoff(0.1, 2)
    while True:
        try:
            if session and not cursor:
                session = _session_id(client, session)
            wanted = urlencode({**query, "session": session or "", "since": cursor})
            target = f"{client.socket_url}?{wanted}"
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
                raise client.refusal(error.response.status_code, bytes(error.response.body)) from None
            if not backoff.failures:
                cause = printable_line(str(error))
                click.echo(f"No runfall answers at {address} ({cause}). Waiting for it.", err=True)
        time.sleep(backoff.next_delay())

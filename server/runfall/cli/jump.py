"""`runfall jump`."""

import shlex

import click

from runfall.cli.columns import name_of
from runfall.cli.remote import Row, client_options, sessions_named
from runfall.cli.session_name import SESSION_HELP, only_id
from runfall.client import Client, ClientError
from runfall.text import printable_line


@click.command(epilog=f"SESSION is {SESSION_HELP}.")
@click.argument("session", required=False)
@client_options
def jump(session: str | None, client: Client) -> None:
    """Bring a session's tmux pane to the front. With no SESSION, that of the most urgent one."""
    row = _most_urgent(client) if session is None else _named(client, session)
    try:
        focus = client.post(f"/api/sessions/{row['id']}/focus")
    except ClientError as error:
        if error.code != "no_pane":
            raise
        lines = [f"Cannot jump to {name_of(row)}. {error}", *_other_ways(row)]
        raise click.ClickException("\n".join(map(printable_line, lines))) from None
    click.echo(printable_line(f"{name_of(row)} is in pane {focus['tmux_pane']}."))
    if not focus["attached"]:
        attach = shlex.join(["tmux", "-S", focus["tmux_socket"], "attach", "-t", focus["tmux_pane"]])
        click.echo(printable_line(f"No terminal shows it. Attach with: {attach}"))


def _most_urgent(client: Client) -> Row:
    lanes: list[Row] = client.get("/api/board")["sessions"]
    if not lanes:
        raise click.ClickException("No session is at work or wants you. Name the one to jump to.")
    return lanes[0]


def _named(client: Client, name: str) -> Row:
    found = {each["id"]: each for each in sessions_named(client, name)}
    return found[only_id(name, found)]


def _other_ways(session: Row) -> list[str]:
    ways, process = [], session["process"]
    if process and process["alive"]:
        ways.append(f"It is process {process['pid']}" + (f" on {process['tty']}." if process["tty"] else "."))
    if session["resume_command"]:
        ways.append(f"Resume it with: {session['resume_command']}")
    return ways

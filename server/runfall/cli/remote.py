"""What the commands that ask a running runfall share."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from runfall.cli.options import Command, option, option_group
from runfall.cli.session_name import as_folder
from runfall.client import DEFAULT_URL, Client, ClientError

# Rows stay plain JSON, so that a newer server's fields and values pass through.
Row = Mapping[str, Any]


def address_options(command: Command) -> Command:
    """Gives the command the parameters `url: str` and `token: str | None`."""
    url = option(
        "--url",
        default=DEFAULT_URL,
        metavar="URL",
        show_default=True,
        help="The running runfall, as it printed it.",
    )
    return url(option("--token", metavar="TOKEN", help="Its token, if the URL has none.")(command))


def client_options(command: Command) -> Command:
    """Gives the command a parameter `client: Client`."""
    return option_group("client", _client, address_options)(command)


def sessions_named(client: Client, name: str) -> Sequence[Row]:
    found: Sequence[Row] = client.get("/api/resolve", name=name, folder=as_folder(name))["sessions"]
    return found


def _client(url: str, token: str | None) -> Client:
    try:
        return Client(url, token)
    except ClientError as error:
        raise click.UsageError(str(error)) from None

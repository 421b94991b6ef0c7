"""The one way in which a command takes a SESSION."""

from collections.abc import Iterable

import click

SESSION_HELP = "runfall's id, the agent's own, a unique start of either, or a folder for its latest session"


def only_id(name: str, ids: Iterable[str]) -> str:
    """The id of the session that `name` means, given those of all that it may mean."""
    match list(ids):
        case [only]:
            return only
        case []:
            raise click.ClickException(f"No session goes by {name!r}. Give {SESSION_HELP}.")
        case several:
            raise click.ClickException(f"Several sessions go by {name!r}. Name one of: {', '.join(several)}.")

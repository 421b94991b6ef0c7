"""The one way in which a command takes a SESSION."""

import os
import sqlite3
from collections.abc import Iterable

import click

from runfall.store import naming
from runfall.text import path_text

SESSION_HELP = "runfall's id, the agent's own, a unique start of either, or a folder for its latest session"


def as_folder(name: str) -> str:
    """`name` as an absolute path. It stays as it is if the current folder was removed."""
    try:
        return path_text(os.path.abspath(name))  # noqa: PTH100, as `Path.absolute` keeps ".."
    except OSError:
        return name


def stored_id(db: sqlite3.Connection, name: str) -> str:
    """The id of the session that `name` means in this store."""
    return only_id(name, (each.id for each in naming.sessions_named(db, name, as_folder(name))))


def only_id(name: str, ids: Iterable[str]) -> str:
    """The id of the session that `name` means, given those of all that it may mean."""
    match list(ids):
        case [only]:
            return only
        case []:
            raise click.ClickException(f"No session goes by {name!r}. Give {SESSION_HELP}.")
        case several:
            raise click.ClickException(f"Several sessions go by {name!r}. Name one of: {', '.join(several)}.")

"""`runfall forget`."""

import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

import click

from runfall.agents import installed
from runfall.cli.options import data_dir_option
from runfall.cli.session_name import SESSION_HELP, stored_id
from runfall.clock import wall_clock
from runfall.ingest.retention import Retention, ask_to_forget
from runfall.settings import Settings
from runfall.store import Reader, Store, StoreInUseError, erasure, open_reader
from runfall.text import path_text
from runfall.timeline import Timeline

TIMEOUT_SECONDS = 30
POLL_SECONDS = 0.05


@click.command(epilog=f"SESSION is {SESSION_HELP}.")
@click.argument("session", type=path_text)
@data_dir_option
def forget(session: str, data_dir: Path) -> None:
    """Remove a session and its subagents from the store, for good.

    The agent's files are left alone, and not read again.
    """
    with closing(open_reader(data_dir)) as reader, reader.transaction() as db:
        session_id = stored_id(db, session)
    try:
        obstacle = _wait_for_erasure(ask_to_forget(data_dir, session_id), data_dir)
    except (OSError, sqlite3.Error) as error:
        raise click.ClickException(
            f"Cannot write to the store in {data_dir}: {error}. "
            "Check that the folder is writable and that its disk has room, then try again."
        ) from error
    if obstacle:
        raise click.ClickException(obstacle)
    click.echo(f"Forgot {session_id}.")


def _wait_for_erasure(request: Path, data_dir: Path) -> str | None:
    """Waits until the session is erased. Returns what holds that up, if the time runs out first."""
    with ExitStack() as stack:
        try:
            store = stack.enter_context(Store.open(data_dir))
            timeline = Timeline(store.loader, Settings(), store.created_ts, installed())
            retention = Retention(store, timeline, installed(), keep_days=None)
        except StoreInUseError:
            retention = None  # the running runfall does the work
        reader = stack.enter_context(closing(open_reader(data_dir)))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            if retention and retention.work(wall_clock(), indexing=False):
                continue
            obstacle = _obstacle(reader, request)
            if obstacle is None or time.monotonic() > deadline:
                return obstacle
            time.sleep(POLL_SECONDS)


def _obstacle(reader: Reader, request: Path) -> str | None:
    """Why the session's text is still in the store's files. `None` once it is erased."""
    if request.exists():
        return "The running runfall has not done it yet. It will, or else its next start."
    with reader.transaction() as db:
        step, missing = erasure.next_step(db), erasure.missing_bytes(db, reader.path)
    if step is None:
        return None
    if step == "truncate":
        cause = f"another program is reading {reader.path}. Close that program."
    elif missing:
        cause = f"rewriting {reader.path} needs {missing / 1e6:,.1f} MB more room. Make room on its disk."
    else:
        cause = f"{reader.path} is still to be rewritten. If that fails, runfall's log says why."
    return (
        f"The session is removed, but its text is not erased yet: {cause} "
        "runfall finishes by itself while it runs, or at its next start."
    )

"""`runfall forget`."""

import time
from contextlib import closing
from pathlib import Path

import click

from runfall.cli.options import data_dir_option
from runfall.clock import wall_clock
from runfall.ingest.retention import Retention, ask_to_forget
from runfall.store import Store, StoreInUseError, open_reader, queries

PATIENCE_SECONDS = 30


@click.command()
@click.argument("session")
@data_dir_option
def forget(session: str, data_dir: Path) -> None:
    """Remove a session and its subagents from the store, for good.

    SESSION is runfall's id or the agent's own. The agent's files are left alone, and not read again.
    """
    with closing(open_reader(data_dir)) as reader, reader.transaction() as db:
        ids = [each.id for each in queries.sessions_named(db, session)]
    if not ids:
        raise click.ClickException(f"No session has the id {session!r}. It is in the address of its page.")
    if len(ids) > 1:
        raise click.ClickException(f"Several sessions go by {session!r}. Name one of: {', '.join(ids)}.")
    request = ask_to_forget(data_dir, ids[0])
    try:
        with Store.open(data_dir) as store:
            Retention(store, keep_days=None).work(wall_clock(), indexing=False)
    except StoreInUseError:
        _wait_for_the_writer(request)
    click.echo(f"Forgot {ids[0]}.")


def _wait_for_the_writer(request: Path) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while request.exists():
        if time.monotonic() > give_up:
            raise click.ClickException(
                "The running runfall has not done it yet. It will, or else its next start."
            )
        time.sleep(0.05)

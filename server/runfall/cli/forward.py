"""`runfall forward`."""

import asyncio
import gc
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import click

from runfall.agents import installed
from runfall.cli.options import Sources, default_data_dir, option, settings_options, source_options
from runfall.cli.relay_options import Relay, relay_options
from runfall.cli.rounds import Rounds, share_the_interpreter
from runfall.ingest.ingester import Ingester
from runfall.settings import Settings
from runfall.store import Store

LAST_ROWS_SECONDS = 1.0  # a CI runner has no next start


@click.command()
@source_options
@relay_options("The NATS server to send to: nats:// or tls://.", required=True)
@option("--no-bodies", is_flag=True, help="Keep inputs, results and text here, with titles and summaries.")
@option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where it keeps its store.  [default: `forward` in runfall's data folder]",
)
@settings_options
def forward(
    sources: Sources, relay: Relay, no_bodies: bool, data_dir: Path | None, settings: Settings
) -> None:
    """Watch the agents, and send their sessions to every `runfall serve --nats`.

    With no DIR named, each agent's usual home is read, also if it appears later.
    """
    data_dir = data_dir.expanduser() if data_dir else default_data_dir() / "forward"
    share_the_interpreter()
    rounds, opened = Rounds(data_dir), sources.open(data_dir)
    with closing(rounds.each()) as each_round:
        rounds.stop_on_signals()
        for store, is_stand_in in each_round:
            if is_stand_in:
                rounds.on_end((ended := threading.Event()).set)
                ended.wait()
            else:
                ingester = Ingester(store, opened, replace(settings, host=relay.host), agents=installed())
                asyncio.run(_forward(store, ingester, rounds, relay, bodies=not no_bodies))


async def _forward(store: Store, ingester: Ingester, rounds: Rounds, relay: Relay, *, bodies: bool) -> None:
    from runfall.relay.publisher import Publisher

    publisher = Publisher(store, relay.address, relay.host, bodies=bodies)
    ended, loop = asyncio.Event(), asyncio.get_running_loop()

    def end() -> None:
        with suppress(RuntimeError):  # this round is over already
            loop.call_soon_threadsafe(ended.set)

    rounds.on_end(end)
    click.echo(f"runfall forwards to {relay.address.location} as {relay.host}")
    gc.freeze()
    ingester.on_commit(publisher.wake)
    ingester.start()
    publishing = asyncio.create_task(publisher.run())
    try:
        await ended.wait()
    finally:
        ingester.stop()
    give_up = time.monotonic() + LAST_ROWS_SECONDS
    while not publisher.is_caught_up and time.monotonic() < give_up:
        await asyncio.sleep(0.02)
    publishing.cancel()
    if not publisher.is_caught_up:
        click.echo("runfall: Some rows are not sent yet. They will be after the next start.", err=True)

"""`runfall forward`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from runfall import app
from runfall.app import Relay
from runfall.cli.options import (
    Sources,
    default_data_dir,
    option,
    probe_option,
    settings_options,
    source_options,
)
from runfall.cli.relay_options import relay_options
from runfall.settings import Settings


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
@probe_option
def forward(
    sources: Sources, relay: Relay, no_bodies: bool, data_dir: Path | None, settings: Settings, no_probe: bool
) -> None:
    """Watch the agents, and send their sessions to every `runfall serve --nats`.

    With no DIR named, each agent's usual home is read, also if it appears later.
    """
    data_dir = data_dir.expanduser() if data_dir else default_data_dir() / "forward"
    announce = partial(click.echo, f"runfall forwards to {relay.address.location} as {relay.host}")
    app.forward(
        sources.open(data_dir),
        data_dir,
        replace(settings, homes_named=bool(sources.homes)),
        relay,
        bodies=not no_bodies,
        announce=announce,
        probe=not no_probe,
    )

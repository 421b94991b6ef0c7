"""`runfall serve`, which is also bare `runfall`."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from runfall import app
from runfall.app import Outputs, Relay
from runfall.cli.options import (
    Sources,
    data_dir_option,
    option,
    probe_option,
    settings_options,
    source_options,
)
from runfall.cli.output_options import output_options, send_test_notifications
from runfall.cli.relay_options import relay_options
from runfall.cli.serve_options import ServeOptions, serve_options
from runfall.cli.site import open_running_page, open_site
from runfall.settings import Settings


@click.command()
@source_options
@data_dir_option
@serve_options
@settings_options
@probe_option
@output_options
@option("--notify-test", is_flag=True, help="Send a test to each --notify URL, and exit.")
@relay_options("Also show the machines that forward to this NATS server.", required=False)
def serve(
    sources: Sources,
    data_dir: Path,
    options: ServeOptions,
    settings: Settings,
    no_probe: bool,
    outputs: Outputs,
    notify_test: bool,
    relay: Relay | None,
) -> None:
    """Watch the agents, and serve the page and the API.

    With no DIR named, each agent's usual home is read, also if it appears later.
    """
    if notify_test:
        send_test_notifications(outputs.notify)
        return
    if not sys.argv[1:] and sys.stdout.isatty() and open_running_page(options, data_dir):
        return
    opened = sources.open(data_dir)
    settings = replace(settings, homes_named=bool(sources.homes))
    with open_site(options, data_dir) as site:
        app.serve(opened, data_dir, settings, site, outputs, relay, probe=not no_probe)

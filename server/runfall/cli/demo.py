"""`runfall demo`."""

import signal
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from click.core import ParameterSource

from runfall.cli.listen import listen
from runfall.cli.output_options import Outputs, output_options
from runfall.cli.serve import run_server
from runfall.cli.serve_options import ServeOptions, serve_options
from runfall.clock import wall_clock
from runfall.demo.day import working_day
from runfall.settings import Settings


@click.command()
@serve_options
@output_options
def demo(options: ServeOptions, outputs: Outputs) -> None:
    """Watch a made-up working day.

    It is written to a temporary folder, which is removed at the end. Your agents' files and your store
    are left alone. If the usual port is taken, a free one is used.
    """
    _exit_tidily_on_signals()
    with TemporaryDirectory(prefix="runfall-demo-") as folder:
        player = working_day(Path(folder), wall_clock())
        with player.playing(wall_clock):
            sources = [agent.open_home(home) for agent, home in player.homes.items()]
            run_server(sources, Path(folder, "data"), Settings(), _on_a_free_port(options), outputs)


def _on_a_free_port(options: ServeOptions) -> ServeOptions:
    """The page of a runfall that found no agents suggests the demo, so that one may well be running."""
    if click.get_current_context().get_parameter_source("port") is ParameterSource.DEFAULT:
        try:
            listen(options.host, options.port).close()
        except click.ClickException:
            return replace(options, port=0)
    return options


def _exit_tidily_on_signals() -> None:
    """The server takes SIGTERM over once it starts. A closed terminal then counts as that too."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))

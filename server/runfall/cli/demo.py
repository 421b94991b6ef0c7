"""`runfall demo`."""

from dataclasses import replace

import click
from click.core import ParameterSource

from runfall.cli.listen import listen
from runfall.cli.once import scratch_folder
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
    with scratch_folder("runfall-demo-") as folder:
        player = working_day(folder, wall_clock())
        with player.playing(wall_clock):
            sources = [agent.open_home(home) for agent, home in player.homes.items()]
            run_server(sources, folder / "data", Settings(), _on_a_free_port(options), outputs)


def _on_a_free_port(options: ServeOptions) -> ServeOptions:
    """The page of a runfall that found no agents suggests the demo, so that one may well be running."""
    if click.get_current_context().get_parameter_source("port") is ParameterSource.DEFAULT:
        try:
            listen(options.host, options.port).close()
        except click.ClickException:
            return replace(options, port=0)
    return options

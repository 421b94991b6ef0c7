"""`runfall demo`."""

import click
from click.core import ParameterSource
from msgspec.structs import replace

from runfall import app
from runfall.app import Outputs
from runfall.cli.listen import listen
from runfall.cli.output_options import output_options
from runfall.cli.scratch import scratch_folder
from runfall.cli.serve_options import ServeOptions, serve_options
from runfall.cli.site import open_site
from runfall.clock import wall_clock
from runfall.demo.day import SETTINGS, working_day


@click.command()
@serve_options
@output_options
def demo(options: ServeOptions, outputs: Outputs) -> None:
    """Watch a made-up working day.

    It is written to a temporary folder, which is removed at the end. Your agents' files and your store
    are left alone. If the usual port is taken, a free one is used.
    """
    with scratch_folder("runfall-demo-") as folder:
        player, data_dir = working_day(folder, wall_clock()), folder / "data"
        with player.playing(wall_clock), open_site(_on_a_free_port(options), data_dir) as site:
            app.serve(player.open_sources(), data_dir, SETTINGS, site, outputs)


def _on_a_free_port(options: ServeOptions) -> ServeOptions:
    """Avoids the default port if it is taken, as by the runfall whose empty page suggested the demo."""
    if click.get_current_context().get_parameter_source("port") is ParameterSource.DEFAULT:
        try:
            listen(options.host, options.port).close()
        except click.ClickException:
            return replace(options, port=0)
    return options

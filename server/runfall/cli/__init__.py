"""The command line. A command's module is imported only when it is run, to keep every start quick."""

import gc
import logging
import os
from importlib import import_module
from typing import Any

import click

from runfall import __version__
from runfall.client import ClientError
from runfall.store.errors import StoreError
from runfall.text import printable_line

COMMANDS = (
    "serve",
    "forward",
    "demo",
    "export",
    "report",
    "tail",
    "status",
    "wait",
    "jump",
    "service",
    "doctor",
    "forget",
)
DEFAULT_COMMAND = "serve"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_for_default = not args or (
            args[0].startswith("-") and args[0] not in ("-h", "--help", "--version")
        )
        return super().parse_args(ctx, [DEFAULT_COMMAND, *args] if is_for_default else args)

    def invoke(self, ctx: click.Context) -> Any:
        _set_up_log()  # first, as importing a command loads the plug-ins, and logs those that fail
        try:
            return super().invoke(ctx)
        except (ClientError, StoreError) as error:
            raise click.ClickException(str(error)) from None


class _PrintableFormatter(logging.Formatter):
    """An exception can quote a transcript."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable_line, super().format(record).split("\n")))


def _set_up_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("runfall: %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("runfall").setLevel(logging.DEBUG if os.environ.get("RUNFALL_DEBUG") else logging.INFO)


@click.group("runfall", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="runfall")
def main() -> None:
    """A live monitor for coding agents. With no command, it serves: see `runfall serve --help`.

    Every option also has a variable: --data-dir is RUNFALL_DATA_DIR, and so on.
    """
    if not gc.isenabled():  # `__main__` paused it for the imports, whose objects all stay
        gc.freeze()
        gc.enable()

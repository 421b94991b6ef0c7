"""`runfall export`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import click

from runfall.cli.once import only_sums_up, place_of, read_once
from runfall.cli.options import Sources, data_dir_option, option, settings_options, source_options
from runfall.outputs.formats import FORMATS
from runfall.outputs.json_export import sessions_to_export
from runfall.settings import Settings
from runfall.source import SourceStatus
from runfall.store import Reader, open_reader
from runfall.text import printable_line


@click.command()
@source_options
@data_dir_option
@option("--session", metavar="ID", help="Only this session and its subagents; the agent's own id works too.")
@option("--format", "format_name", type=click.Choice(list(FORMATS)), default="json", show_default=True)
@option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    default="-",
    help="A file to write.",
)
@settings_options
def export(
    sources: Sources,
    data_dir: Path,
    session: str | None,
    format_name: str,
    output: str,
    settings: Settings,
) -> None:
    """Write sessions, runs and calls to standard output.

    With sources named, it reads just those and leaves no state. With none, it reads the store.
    """
    with _reader(sources, data_dir, settings) as reader, reader.transaction() as db:
        sessions = sessions_to_export(db, session)
        if session is not None and not sessions:
            raise click.ClickException(f"No session has the id {session!r}. Leave out --session to see all.")
        _write(FORMATS[format_name](db, sessions), output)


def _write(pieces: Iterable[bytes], path: str) -> None:
    try:
        with click.open_file(path, "wb") as file:
            file.writelines(pieces)
            file.flush()  # standard output is not closed here, and at exit a failure would be a traceback
    except BrokenPipeError:
        raise  # click ends quietly, as suits `| head`
    except OSError as error:
        raise click.ClickException(f"Cannot write the export: {error.strerror}.") from None


@contextmanager
def _reader(sources: Sources, data_dir: Path, settings: Settings) -> Iterator[Reader]:
    if not sources:
        with closing(open_reader(data_dir)) as reader:
            yield reader
        return
    with read_once(sources.open(data_dir, or_defaults=False), settings) as (reader, statuses):
        _warn_of(statuses)
        if all(status.state in ("missing", "error") for status in statuses):
            raise click.ClickException("No source could be read, so nothing was exported.")
        yield reader


def _warn_of(statuses: Sequence[SourceStatus]) -> None:
    for status in statuses:
        if status.state != "ok" and not only_sums_up(status):
            click.echo(printable_line(f"{status.location}: {status.detail} {status.fix or ''}"), err=True)
        for problem in status.problems:
            click.echo(printable_line(f"{place_of(problem)}: {problem.cause} {problem.fix}"), err=True)

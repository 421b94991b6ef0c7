"""`runfall export`."""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import click

from runfall.cli.options import Sources, data_dir_option, option, settings_options, source_options
from runfall.cli.problems import location_of, repeats_a_problem
from runfall.cli.scratch import read_once
from runfall.cli.session_name import SESSION_HELP, stored_id
from runfall.outputs.export import FORMAT_NAMES, HTML, Part, export_parts, sessions_to_export, spool
from runfall.settings import Settings
from runfall.source import SourceStatus
from runfall.store import Reader, naming, open_reader, queries, set_aside
from runfall.text import counted, path_text, printable_line

SPOOL_ROOM_BYTES = 2**30


@click.command()
@source_options
@data_dir_option
@option(
    "--session",
    type=path_text,
    metavar="SESSION",
    help=f"Only this session and its subagents: {SESSION_HELP}.",
)
@option(
    "--run",
    type=path_text,
    metavar="RUN",
    help="For html: only this run, by its id, or with --session by its number.",
)
@option("--format", "format_name", type=click.Choice(FORMAT_NAMES), default="json", show_default=True)
@option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    default="-",
    help="A file to write.",
)
@option("--no-mask", is_flag=True, help="For html: leave keys and passwords readable.")
@settings_options
def export(
    sources: Sources,
    data_dir: Path,
    session: str | None,
    run: str | None,
    format_name: str,
    output: str,
    no_mask: bool,
    settings: Settings,
) -> None:
    """Write sessions, runs and calls to standard output.

    With sources named, it reads just those and leaves no state. With none, it reads the store.
    """
    if run is not None and format_name != HTML:
        raise click.UsageError("--run needs --format html. The other formats hold whole sessions.")
    with _reader(sources, data_dir, settings) as reader:
        if format_name == HTML:
            _write_page(reader, session, run, output, mask=not no_mask)
            return
        with reader.transaction() as db:
            # An agent's own id may name several sessions, and then all are exported.
            if session is not None and not naming.exactly_named(db, session):
                session = stored_id(db, session)
            session_ids = sessions_to_export(db, session)
        _write(export_parts(reader, session_ids, format_name), output, _spool_folder(reader.path.parent))


def _write_page(reader: Reader, session: str | None, run: str | None, output: str, *, mask: bool) -> None:
    from runfall.api.share import document

    with reader.transaction() as db:
        session_id, run_id = _page_subject(db, session, run)
    page = asyncio.run(document.build(reader, session_id, run_id, mask=mask))
    _write([lambda file: file.write(page.content)], output, _spool_folder(reader.path.parent))
    if page.masked is None:
        click.echo("Keys are not masked.", err=True)
    else:
        advice = "A secret with no telltale prefix or name is missed, so read the file before you share it."
        click.echo(f"Masked {counted(page.masked, 'key')}. {advice}", err=True)


def _page_subject(db: sqlite3.Connection, session: str | None, run: str | None) -> tuple[str, str | None]:
    """Returns the id of the session that a page is to show, and of its run if it is to show only one."""
    if session is not None:
        session = stored_id(db, session)
    if run is not None:
        runs = queries.runs(db, session) if session else [queries.run(db, run)]
        for each in runs:
            if each and run in (each.id, str(each.idx)):
                return each.session_id, each.id
        raise click.ClickException(
            f"No run goes by {run!r}. Give the id after run= in its link, or --session and the run's number."
        )
    if session is not None:
        return session, None
    tops = [each for each in queries.sessions(db, {}) if not each.parent_session_id]
    if len(tops) != 1:
        raise click.UsageError("A web page holds one session or one run. Name it with --session or --run.")
    return tops[0].id, None


def _spool_folder(data_dir: Path) -> Path | None:
    """Prefer the store's folder to the system's temporary one, which may be in memory."""
    has_room = os.access(data_dir, os.W_OK) and shutil.disk_usage(data_dir).free > SPOOL_ROOM_BYTES
    return data_dir if has_room else None


def _write(parts: Iterable[Part], path: str, spool_folder: Path | None) -> None:
    try:
        with click.open_file(path, "wb") as file:
            for part in parts:
                with spool([part], spool_folder) as spooled:
                    shutil.copyfileobj(spooled, file)
            file.flush()  # standard output is not closed here, and at exit a failure would be a traceback
    except BrokenPipeError:
        raise  # click ends quietly, as suits `| head`
    except OSError as error:
        raise click.ClickException(f"Cannot write the export: {error.strerror}.") from None


@contextmanager
def _reader(sources: Sources, data_dir: Path, settings: Settings) -> Iterator[Reader]:
    named = sources.open(data_dir, or_defaults=False)
    if not named:
        with closing(open_reader(data_dir)) as reader:
            with reader.transaction() as db:
                _warn_of([warning] if (warning := set_aside.warning(db, reader.path)) else [])
            yield reader
        return
    with read_once(named, settings) as (reader, statuses):
        _warn_of(statuses)
        if all(status.state in ("missing", "error") for status in statuses):
            raise click.ClickException("No source could be read, so nothing was exported.")
        with reader.transaction() as db:
            if not queries.sessions(db, {}, limit=1):
                advice = "`runfall doctor` with the same sources says what they hold."
                click.echo(f"No session was found. {advice}", err=True)
        yield reader


def _warn_of(statuses: Sequence[SourceStatus]) -> None:
    for status in statuses:
        if status.state != "ok" and not repeats_a_problem(status):
            click.echo(printable_line(f"{status.location}: {status.detail} {status.fix or ''}"), err=True)
        for problem in status.problems:
            click.echo(printable_line(f"{location_of(problem)}: {problem.cause} {problem.fix}"), err=True)

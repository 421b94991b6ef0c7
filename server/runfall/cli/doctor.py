"""`runfall doctor`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from runfall.agents import installed
from runfall.agents.registry import load_registry
from runfall.cli.options import Sources, data_dir_option, source_options
from runfall.cli.problems import location_of, repeats_a_problem
from runfall.cli.scratch import read_once
from runfall.settings import Settings
from runfall.source import Problem, Source, SourceStatus, UnknownCount
from runfall.store import queries
from runfall.store.health_check import check_store
from runfall.text import printable_line

_COLOURS = {"ok": "green", "absent": None, "warning": "yellow"}
_INDENT = " " * 9


@click.command()
@source_options
@data_dir_option
def doctor(sources: Sources, data_dir: Path) -> None:
    """Say what runfall finds in each source, what it skips and why, and how the store is doing.

    It reads the sources afresh and keeps nothing. The exit code is 1 if something is wrong.
    """
    states = []
    for source in sources.open(data_dir):
        status, sessions = _examine(source)
        is_optional = status.state == "missing" and not sources.homes  # few people use every agent
        states.append("absent" if is_optional else status.state)
        _show(states[-1], status, sessions)
    for status in load_registry().failures:
        states.append(status.state)
        _show(status.state, status, None)
    found_nothing = set(states) == {"absent"}
    status, stored = check_store(data_dir)
    states.append(status.state)
    _show(status.state, status, stored)

    if found_nothing:
        options = ", ".join(f"--{name}" for name in installed())
        raise click.ClickException(
            f"No agent's data was found. Run an agent, or name its folder with {options}."
        )
    if wrong := sum(state not in ("ok", "absent") for state in states):
        raise click.ClickException(
            f"{wrong} of the above {'needs' if wrong == 1 else 'need'} your attention."
        )
    click.echo("All is well.")


def _examine(source: Source) -> tuple[SourceStatus, int | None]:
    """Reads one source into a scratch store of its own, to count the sessions that come from it."""
    with read_once([source], Settings()) as (reader, statuses), reader.transaction() as db:
        sessions = sum(count for _, _, count in queries.count_sessions(db))
    status = statuses[0]
    return status, None if status.state in ("missing", "error") and not sessions else sessions


def _show(state: str, status: SourceStatus, sessions: int | None) -> None:
    agent = installed().get(status.agent or "")
    label = agent.label if agent else status.name.capitalize()
    badge = click.style(state.ljust(len(_INDENT) - 1), fg=_COLOURS.get(state, "red"), bold=True)
    click.echo(f"{badge} {click.style(label, bold=True)}  {printable_line(status.location)}")
    for line in [status.detail] if state == "absent" else _findings(status, sessions):
        click.echo(_INDENT + printable_line(line))
    click.echo()


def _findings(status: SourceStatus, sessions: int | None) -> Iterator[str]:
    if sessions is not None:
        yield f"Sessions: {sessions:,}"
    if status.formats:
        yield f"Formats: {', '.join(status.formats)}"
    if status.skipped:
        yield f"Skipped: {status.skipped:,}"
    if not repeats_a_problem(status):
        yield from filter(None, (status.detail, status.fix and f"Fix: {status.fix}"))
    yield from _by_cause(status.problems)
    yield from _by_release(status.unknown)


def _by_release(unknown: Sequence[UnknownCount]) -> Iterator[str]:
    if unknown:
        yield "Not known to this runfall, which matters only if a session looks wrong:"
    for release in sorted({each.release for each in unknown}):
        found = (f"{each.kind} {each.name} ({each.count:,})" for each in unknown if each.release == release)
        yield f"  {release or 'Any release'}: {', '.join(found)}"


def _by_cause(problems: Sequence[Problem]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        groups.setdefault((problem.cause, problem.fix), []).append(problem)
    for (cause, fix), group in groups.items():
        yield cause
        yield from (f"  {location_of(problem)}" for problem in group)
        yield f"Fix: {fix}"

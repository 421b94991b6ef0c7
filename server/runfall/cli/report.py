"""`runfall report`: Insights, as text."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from zoneinfo import available_timezones

import click

from runfall.cli.columns import duration, fit, width_of
from runfall.cli.options import duration_ms, option
from runfall.cli.remote import Row, client_options
from runfall.cli.session_name import as_folder
from runfall.client import Client
from runfall.clock import wall_clock
from runfall.text import counted, printable_line

ROWS = 10
NAME_WIDTH = 32


@click.command()
@client_options
@option("--since", type=duration_ms, default="7d", metavar="TIME", show_default=True, help="How far back.")
@option("--project", metavar="FOLDER", help="Only this project: a folder's last name, or a path.")
@option("--agent", metavar="NAME", help="Only this agent.")
@option("--host", metavar="NAME", envvar="RUNFALL_REPORT_HOST", help="Only this machine.")
@option("--json", "wants_json", is_flag=True, help="The answer of /api/insights.")
def report(
    client: Client, since: int, project: str | None, agent: str | None, host: str | None, wants_json: bool
) -> None:
    """Show where the time and the tokens went, across sessions."""
    if project and project.split(os.sep)[0] in (".", ".."):  # noqa: PTH206
        project = as_folder(project)
    query = {"project": project, "agent": agent, "host": host, "tz": _local_zone()}
    given = {name: value for name, value in query.items() if value}
    insights = client.get("/api/insights", since=str(max(0, wall_clock() - since)), **given)
    click.echo(json.dumps(insights) if wants_json else "\n".join(lines(insights)))
    if client.get("/api/status")["indexing"]:
        click.echo("runfall is still indexing, so runs may be missing.", err=True)


def lines(insights: Row) -> Iterator[str]:
    if not (insights["run_count"] or insights["commands"] or insights["models"]):
        yield "No run began in this period. Try a longer --since, or other filters."
        return
    yield f"{counted(insights['run_count'], 'run')} in {counted(insights['session_count'], 'session')}"
    yield from _summary(insights)
    time, commands = insights["time"], insights["commands"]
    kinds = {"model": time["model_ms"], "waiting for you": time["waiting_ms"], **time["tools_ms"]}
    ranked = sorted(kinds.items(), key=lambda kind: -kind[1])
    yield from _table(("KIND", "TIME"), [(kind, duration(ms)) for kind, ms in ranked if ms])
    yield from _table(("DAY", "RUNS", "MODEL", "TOOLS", "WAITING"), list(map(_day, insights["days"])))
    headings = ("CALLS", "FAILED", "MEDIAN", "TOTAL")
    yield from _table(("LONGEST COMMANDS", *headings), list(map(_command, commands[:ROWS])))
    failing = sorted((row for row in commands if row["failures"]), key=lambda row: -row["failures"])
    yield from _table(("FAILING COMMANDS", *headings), list(map(_command, failing[:ROWS])))
    approvals = list(map(_approval, insights["approvals"][:ROWS]))
    yield from _table(("APPROVALS", "ASKED", "DENIED", "WAITED", "INFERRED"), approvals)
    yield from _table(("MODEL", "INPUT", "CACHE", "OUTPUT", "COST"), list(map(_model, insights["models"])))
    yield from _cost_notes(insights["cost"])


def _local_zone() -> str | None:
    """The name of this machine's time zone, as the server may be in another."""
    setting = os.environ.get("TZ") or str(Path("/etc/localtime").resolve())
    name = setting.removeprefix(":").rpartition("zoneinfo/")[2]
    return name if name in available_timezones() else None


def _summary(insights: Row) -> Iterator[str]:
    time, inferred_ms = insights["time"], insights["inferred_waiting_ms"]
    guess = f", {duration(inferred_ms)} of it inferred" if inferred_ms else ""
    yield f"{duration(time['model_ms'] + sum(time['tools_ms'].values())):>9}  agents at work"
    yield f"{duration(time['waiting_ms']):>9}  waiting for your approval{guess}"
    yield f"{duration(insights['idle_ms']):>9}  finished, and waiting for your next prompt"
    recorded, estimated = insights["cost"]["recorded_usd"], insights["cost"]["estimated_usd"]
    if recorded or estimated:
        ground = f"${estimated:,.2f} of it estimated" if estimated else "as recorded"
        yield f"{_dollars(recorded + estimated, estimated):>9}  cost, {ground}"


def _day(row: Row) -> Sequence[str]:
    time = row["time"]
    parts = (time["model_ms"], sum(time["tools_ms"].values()), time["waiting_ms"])
    return row["date"], f"{row['run_count']:,}", *map(duration, parts)


def _command(row: Row) -> Sequence[str]:
    counts = f"{row['count']:,}", f"{row['failures']:,}"
    return row["command"], *counts, duration(row["median_ms"]), duration(row["total_ms"])


def _approval(row: Row) -> Sequence[str]:
    counts = f"{row['count']:,}", f"{row['denied']:,}"
    return row["subject"], *counts, duration(row["waiting_ms"]), duration(row["inferred_ms"])


def _model(row: Row) -> Sequence[str]:
    counts = (row["input_tokens"], row["cache_read_tokens"] + row["cache_write_tokens"], row["output_tokens"])
    cost = "no price" if row["cost_usd"] is None else _dollars(row["cost_usd"], row["estimated_usd"])
    return row["model"], *(f"{count:,}" for count in counts), cost


def _dollars(amount: float, estimated: float) -> str:
    return f"{'~' if estimated else ''}${amount:,.2f}"


def _cost_notes(cost: Row) -> Iterator[str]:
    if cost["estimated_usd"]:
        yield "~ Estimated from list prices, where the agent recorded no cost."
    if cost["unpriced_models"] and cost["can_estimate"]:
        models = ", ".join(cost["unpriced_models"])
        yield printable_line(f"No price is known for {models}, so only recorded costs count.")
    elif cost["unpriced_models"]:
        yield "Install the `prices` extra where runfall serves, to estimate what the agents did not record."
    if whole := cost["sessions_counted_whole"]:
        sessions = counted(whole, "session")
        yield f"Only totals are known for {sessions}, as from another machine."
        yield "Each counts whole, under its latest model."


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    name_width, *widths = (max(map(width_of, column)) for column in zip(headings, *rows, strict=True))
    yield ""
    for name, *cells in (headings, *rows):
        yield "  ".join([fit(name, min(name_width, NAME_WIDTH)), *map(str.rjust, cells, widths)])

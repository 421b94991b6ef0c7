"""`runfall status`: the board, as a table."""

import json
import sys
from collections.abc import Iterator, Sequence

import click

from runfall.cli.columns import COLOURS, cut, duration, fit, terminal_width, width_of
from runfall.cli.options import option
from runfall.cli.remote import Row, address_options
from runfall.client import Client
from runfall.paths import project_of
from runfall.status_line import LABELS, print_line
from runfall.text import printable_line

ID_CHARS = 6
NAME_WIDTH = 24
MIN_DOING_WIDTH = 24
GUESSES = {"waiting": "likely needs you", "stuck": "looks stuck"}


@click.command()
@address_options
@option("--json", "wants_json", is_flag=True, help="The sessions, each with its alerts and open calls.")
@option("--line", is_flag=True, help="One short line of counts, for a status bar.")
def status(url: str, token: str | None, wants_json: bool, line: bool) -> None:
    """Show the sessions that are at work or want you, most urgent first."""
    if line:
        sys.exit(print_line(url, token))
    board = Client(url, token).get("/api/board")
    if wants_json:
        click.echo(json.dumps({"sessions": board["sessions"]}))
    elif board["sessions"]:
        click.echo("\n".join(table(board["sessions"], board["now"], terminal_width())))
    elif not board["indexing"]:
        click.echo("Nothing is running.")
    if board["indexing"]:
        click.echo("runfall is still indexing, so sessions may be missing.", err=True)


def table(lanes: Sequence[Row], now: int, width: int | None) -> Iterator[str]:
    """The lines of the table. If it is too wide, the title goes first, and then the agent."""
    rows = [_cells(lane, now) for lane in lanes]
    widths = {
        name: min(NAME_WIDTH, max(len(name), *(width_of(row[name]) for row in rows)))
        for name in rows[0]
        if name != "DOING"
    }
    if len({row["HOST"] for row in rows}) == 1:
        del widths["HOST"]

    def room() -> int:
        return (width or sys.maxsize) - sum(widths.values()) - 2 * len(widths)

    for name in ("TITLE", "AGENT"):
        if room() < MIN_DOING_WIDTH:
            del widths[name]

    def line(row: Row, colour: str | None) -> str:
        cells = {name: fit(row[name], each) for name, each in widths.items()}
        cells["STATE"] = click.style(cells["STATE"], fg=colour)
        return "  ".join([*cells.values(), cut(printable_line(row["DOING"]), max(1, room()))])

    yield line({name: name for name in rows[0]}, None)
    for lane, row in zip(lanes, rows, strict=True):
        yield line(row, COLOURS.get(lane["kind"]))


def _cells(lane: Row, now: int) -> dict[str, str]:
    kind = lane["kind"]
    is_guess = lane["alerts"] and lane["alerts"][0]["ground"] == "inferred"
    doing, since_ts = _doing(lane)
    return {
        "ID": lane["id"][:ID_CHARS],
        "STATE": GUESSES[kind] if is_guess and kind in GUESSES else LABELS.get(kind, kind),
        "FOR": duration(max(0, now - since_ts)),
        "PROJECT": project_of(lane["cwd"]),
        "AGENT": lane["agent"],
        "HOST": lane["host"] or "",
        "TITLE": lane["title"] or "",
        "DOING": doing,
    }


def _doing(lane: Row) -> tuple[str, int]:
    """What a lane is doing, and since when."""
    calls = {call["id"]: call for call in lane["open_calls"]}
    if lane["alerts"]:
        alert = lane["alerts"][0]
        since = calls.get(alert["call_id"], alert) if alert["kind"] == "stuck" else alert
        return alert["text"], since["start_ts"]
    if lane["kind"] == "unreachable":
        return lane["unreachable"] or "A subagent is unreachable", lane["state_ts"]
    wrappers = {call["parent_call_id"] for call in calls.values()}
    for call in calls.values():
        is_at_work = call["status"] == "open" or lane["kind"] == "background"
        if is_at_work and call["id"] not in wrappers and not call["child_session_id"]:
            shown = calls.get(call["polls_call_id"], call)
            return f"{shown['name']} {shown['summary']}", shown["exec_ts"] or shown["start_ts"]
    return lane["waiting_for"] or "The model is working", lane["last_ts"]

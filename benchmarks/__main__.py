"""Runs the benchmarks and prints their table."""

import os
import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import agentsview, crowd, gateway, idle, large, nats, opencode, page, push, search, start
from benchmarks.corpora import CACHE
from benchmarks.figures import CpuTime, Figure, hardware, table
from benchmarks.probes import NotInstalledError

PEER, LARGE = "agentsview", "large"
GROUPS = {
    "start": start.measure,
    "push": push.measure,
    "idle": idle.measure,
    "crowd": crowd.measure,
    "page": page.measure,
    "search": search.measure,
    "gateway": gateway.measure,
    "opencode": opencode.measure,
    "nats": nats.measure,
    PEER: agentsview.measure,
    LARGE: large.measure,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(GROUPS)))
@click.option("--large", "with_large", is_flag=True, help="Also the 2 GB history with its 500 MB file.")
def main(names: tuple[str, ...], with_large: bool) -> None:
    """Measure runfall and print a Markdown table. With no name, all groups but `large` run.

    The exit code is 1 if a group failed to run, whatever the targets.
    """
    chosen = [*(names or (name for name in GROUPS if name != LARGE)), *([LARGE] if with_large else [])]
    figures: dict[str, list[Figure]] = {name: [] for name in chosen}
    notes, has_failed, load, before = [], False, os.getloadavg()[0], CpuTime.now()
    for name, found in figures.items():
        try:
            _run(name, found)
        except NotInstalledError as error:
            notes.append(f"`{name}` was not measured: {error}.")
        except Exception as error:
            traceback.print_exc()
            notes.append(f"`{name}` failed: {error!r}")
            has_failed = True
    peer_figures = figures.pop(PEER, [])
    print(table([figure for found in figures.values() for figure in found], PEER, peer_figures))
    withheld = f"A host withheld {CpuTime.now().withheld_since(before):.0%} of the CPU time that was wanted."
    print("", f"{hardware()}. Load average at the start: {load:.1f}.", withheld, *notes, sep="\n")
    sys.exit(has_failed)


def _run(name: str, figures: list[Figure]) -> None:
    """Adds to `figures` as it goes, so that a failure loses none that came before it."""
    print(name, file=sys.stderr)
    started = time.monotonic()
    CACHE.mkdir(parents=True, exist_ok=True)
    # Beside the corpora, to which it holds hard links.
    with TemporaryDirectory(prefix="scratch-", dir=CACHE, ignore_cleanup_errors=True) as scratch:
        for figure in GROUPS[name](Path(scratch)):
            print(f"  {figure.measure}: {figure}", file=sys.stderr)
            figures.append(figure)
    print(f"  took {time.monotonic() - started:.0f} s", file=sys.stderr)


main(prog_name="scripts/bench")

"""Runs the benchmarks and prints their table."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import (
    agentsview,
    crowd,
    disk,
    gateway,
    idle,
    large,
    nats,
    opencode,
    page,
    probe,
    push,
    search,
    start,
)
from benchmarks.corpora import CACHE
from benchmarks.figures import CpuTime, Figure, hardware
from benchmarks.results import PEER, RELEASE, TODAY, Results
from benchmarks.timing import NotInstalledError

Benchmark = Callable[[Path], Iterator[Figure]]

LARGE = "large"
GROUPS = {
    "start": start.measure,
    "push": push.measure,
    "disk": disk.measure,
    "idle": idle.measure,
    "crowd": crowd.measure,
    "page": page.measure,
    "probe": probe.measure,
    "search": search.measure,
    "gateway": gateway.measure,
    "opencode": opencode.measure,
    "nats": nats.measure,
    LARGE: large.measure,
}
NOT_IN_RELEASE = {"probe"}
PEER_GROUPS = {"start": agentsview.measure_start, "push": agentsview.measure_push}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(GROUPS)))
@click.option("--large", "with_large", is_flag=True, help="Also the 2 GB history with its 500 MB file.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, help="How often each program runs a group.")
@click.option("--release-python", required=True, hidden=True)
def main(names: tuple[str, ...], with_large: bool, rounds: int, release_python: str) -> None:
    """Measure today's runfall against the release. With no name, all groups but `large` run.

    The exit code is 1 if a group failed to run, whatever the targets.
    """
    chosen = [*(names or (name for name in GROUPS if name != LARGE)), *([LARGE] if with_large else [])]
    results, notes, has_failed, load, before = Results(), [], False, os.getloadavg()[0], CpuTime.now()
    for name in dict.fromkeys(chosen):
        for program, benchmark in _turns(name, rounds, release_python):
            print(f"{name}: {program}", file=sys.stderr)
            try:
                for figure in _run(benchmark):
                    results.add(program, figure)
            except NotInstalledError as error:
                notes.append(f"`{name}` was not measured for {program}: {error}.")
            except Exception as error:
                traceback.print_exc()
                notes.append(f"`{name}` failed for {program}: {error!r}")
                has_failed = True
    print(results.table(), end="\n\n")
    print(f"{hardware()}. Rounds: {rounds}. Load average at the start: {load:.1f}.")
    print(f"A host withheld {CpuTime.now().withheld_since(before):.0%} of the CPU time that was wanted.")
    for note in dict.fromkeys(notes):
        print(note)
    sys.exit(has_failed)


def _turns(name: str, rounds: int, release_python: str) -> Iterator[tuple[str, Benchmark]]:
    """The order flips each round, so that a drift in the machine's speed favours neither version."""
    pair = [
        (RELEASE, partial(GROUPS[name], python=release_python)),
        (TODAY, partial(GROUPS[name], python=sys.executable)),
    ]
    for _ in range(rounds):
        yield from (turn for turn in pair if turn[0] != RELEASE or name not in NOT_IN_RELEASE)
        pair.reverse()
        if name in PEER_GROUPS:
            yield PEER, PEER_GROUPS[name]


def _run(benchmark: Benchmark) -> Iterator[Figure]:
    started = time.monotonic()
    # The scratch folder is beside the corpora, to which it holds hard links.
    with TemporaryDirectory(prefix="scratch-", dir=CACHE, ignore_cleanup_errors=True) as scratch:
        for figure in benchmark(Path(scratch)):
            print(f"  {figure.measure}: {figure}", file=sys.stderr)
            yield figure
    print(f"  took {time.monotonic() - started:.0f} s", file=sys.stderr)


main(prog_name="scripts/bench")

"""The probe, with ten imitations of Claude Code that each run a real command."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

from benchmarks.corpus.calls import shell
from benchmarks.figures import Figure, p95
from benchmarks.timing import SAMPLES, LiveSession, idle_percent
from runfall.demo.writers.transcript import Json
from tests.probe.desk import ClaudeCode
from tests.support.server import DEADLINE, Server

AGENTS = 10
SILENT = "sleep 600 | tail -5"
# Each line is its number and the time. The pauses are uneven, from 0.5 to 1.5 s.
PRINTING = "while :; do echo $((++n)) $EPOCHREALTIME; sleep $((500 + RANDOM % 1000))e-3; done"


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    """The probe's cost is what a server takes beyond one with `--no-probe` on the same home."""
    for name, command in (("in silent commands", SILENT), ("printing a line a second", PRINTING)):
        folder = scratch / name
        with (
            _agents_at_work(folder, command) as home,
            Server(folder / "with", "--claude-code", home, python=python) as server,
            Server(folder / "without", "--claude-code", home, "--no-probe", python=python) as baseline,
        ):
            with_probe, without = idle_percent(server.process.pid, baseline.process.pid)
            if command is PRINTING:
                delays = _printed_to_push_ms(server, folder / "tasks")
                yield Figure("A printed line to its push, p95", p95(delays), "ms", at_most=1000)
            else:
                _wait_until_all_are_seen(server)
            yield Figure(f"The probe's CPU, {AGENTS} agents {name}", with_probe - without, "%", at_most=1)


@contextmanager
def _agents_at_work(folder: Path, command: str) -> Iterator[Path]:
    """Gives their home."""
    home = folder / "claude"
    with ExitStack() as cleanup:
        desk = SimpleNamespace(folder=folder, home=home, project=folder, cleanup=cleanup)
        for seed in range(AGENTS):
            session = LiveSession(home, seed)
            agent = ClaudeCode(desk, session=session.transcript.id)
            agent.start(session.begin_call(shell(session.transcript.chance, None, command)), command)
        yield home


def _wait_until_all_are_seen(server: Server) -> None:
    """A probe that saw nothing would cost nothing."""
    with server.subscribe(kinds="calls") as subscriber:
        calls = subscriber.catch_up().rows["calls"]
        subscriber.until(lambda: sum(bool(call["progress"]) for call in calls.values()) == AGENTS)


def _printed_to_push_ms(server: Server, outputs: Path) -> list[float]:
    """A line counts as pushed with the first frame that shows it or a later one."""
    delays: list[float] = []
    with server.subscribe(kinds="calls") as subscriber:
        shown = {
            call["native_id"]: _line_number(call) for call in subscriber.catch_up().rows["calls"].values()
        }
        while len(delays) < SAMPLES:
            frame = subscriber.socket.recv(DEADLINE)
            arrived = time.time()
            for call in json.loads(frame)["calls"]:
                (output,) = outputs.glob(f"*-{call['native_id']}.output")
                lines = output.read_text().splitlines()[shown[call["native_id"]] : _line_number(call)]
                delays += [(arrived - float(line.split()[1])) * 1000 for line in lines]
                shown[call["native_id"]] = _line_number(call)
    return delays


def _line_number(call: Json) -> int:
    return int(call["progress"]["last_line"].split()[0])

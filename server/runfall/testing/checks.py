"""Each check reads a recorded home, which it never changes, and raises `AssertionError` at a fault.

`now` is the time of reading, in epoch milliseconds. It defaults to the real time, held still.
"""

import json
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from runfall.clock import wall_clock
from runfall.source import Agent
from runfall.testing.fuzz import mangled_lines
from runfall.testing.pipeline import Json, Pipeline, calls_of, export_of
from runfall.testing.truth import truth_faults

_PIECES_PER_FILE = 6  # on average
_RESTART_CHANCE = 0.2


def check_truth(agent: Agent | str, home: Path, truth: Path, *, now: int | None = None) -> None:
    """The export of `home` matches the file `truth`."""
    faults = truth_faults(json.loads(truth.read_bytes()), export_of(agent, home, now=now))
    _require(not faults, "\n".join([f"The export differs from {truth}:", *faults]))


def check_restart(agent: Agent | str, home: Path, *, now: int | None = None) -> None:
    """A restart changes no row, not even its `rev`, and keeps the count of skipped records."""
    with TemporaryDirectory() as data, Pipeline.of(data, agent, home, now=now or wall_clock()) as pipeline:
        before = _contents(pipeline.drain(), revs=True)
        _require(before["sessions"], f"No session was read from {home}.")
        _require_same(before, _contents(pipeline.restart().drain(), revs=True), "After a restart")


def check_chunking(
    agent: Agent | str, home: Path, seed: int, *, pattern: str = "*.jsonl", now: int | None = None
) -> None:
    """Files that grow in random pieces, in a random order and across restarts, give the rows of one reading.

    The files that match `pattern` grow. The others are there from the start.
    """
    rng, now = random.Random(seed), now or wall_clock()
    with _copy_of(home, pattern) as (scratch, copy, files):
        with Pipeline.of(scratch / "whole", agent, copy, now=now) as pipeline:
            expected = _contents(pipeline.drain())
        _require(expected["sessions"], f"No session was read from {home}.")
        pieces = {path: _cut(path.read_bytes(), rng) for path in files}
        for path in files:
            path.unlink()
        with Pipeline.of(scratch / "pieces", agent, copy, now=now) as pipeline:
            while pieces:
                path = rng.choice(list(pieces))
                with path.open("ab") as file:
                    file.write(pieces[path].pop(0))
                if not pieces[path]:
                    del pieces[path]
                if rng.random() < _RESTART_CHANCE:
                    pipeline.restart()
                pipeline.drain()
            _require_same(expected, _contents(pipeline), f"Read in pieces (seed {seed})")


def check_mangled(
    agent: Agent | str, home: Path, seed: int, *, pattern: str = "*.jsonl", now: int | None = None
) -> None:
    """With the JSON Lines files that match `pattern` damaged, the source goes on and its rows are sound."""
    with _copy_of(home, pattern) as (scratch, copy, files):
        _require(export_of(agent, copy, now=now), f"No session was read from {home}.")
        for path in files:
            path.write_bytes(mangled_lines(path.read_bytes(), seed))
        with Pipeline.of(scratch / "data", agent, copy, now=now or wall_clock()) as pipeline:
            (status,) = pipeline.drain().status()
            _require(status.state in ("ok", "warning"), f"Damage stopped the source: {status}")
            listed = sum(problem.count for problem in status.problems)
            _require(status.skipped == listed, f"A problem is more than a skipped record: {status}")
            check_rows(pipeline.export())
            # Skip counts are not compared: events that the fold refuses are counted in memory only.
            before = _sessions(pipeline, revs=True)
            _require_same(before, _sessions(pipeline.restart().drain(), revs=True), "After a restart")


def check_rows(sessions: Sequence[Json]) -> None:
    """Whatever the input, calls have distinct ids and do not end before they start, and time adds up."""
    calls = calls_of(*sessions)
    _require(len({call["id"] for call in calls}) == len(calls), "Two calls have one id.")
    for call in calls:
        in_order = call["end_ts"] is None or call["end_ts"] >= call["start_ts"]
        _require(in_order, f"Call {call['native_id']} ends before it starts.")
    for run in (run for session in sessions for run in session["runs"] if run["end_ts"] is not None):
        time = run["time"]
        spent = time["model_ms"] + time["waiting_ms"] + sum(time["tools_ms"].values())
        length = run["end_ts"] - run["start_ts"]
        _require(spent == length, f"Run {run['id']} lasts {length} ms, but accounts for {spent} ms.")


@contextmanager
def _copy_of(home: Path, pattern: str) -> Iterator[tuple[Path, Path, list[Path]]]:
    """Yield a scratch folder, a writable copy of `home` in it, and the copied files that match `pattern`."""
    with TemporaryDirectory() as scratch:
        copy = Path(scratch) / "copy" / home.name
        for path in filter(Path.is_file, home.rglob("*")):
            target = copy / path.relative_to(home)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(path.read_bytes())
        files = sorted(filter(Path.is_file, copy.rglob(pattern)))
        _require(files, f"No file in {home} matches {pattern}.")
        yield Path(scratch), copy, files


def _cut(data: bytes, rng: random.Random) -> list[bytes]:
    cuts = sorted(rng.randint(0, len(data)) for _ in range(rng.randrange(1, 2 * _PIECES_PER_FILE - 2)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def _contents(pipeline: Pipeline, *, revs: bool = False) -> Json:
    return {**_sessions(pipeline, revs=revs), "skipped": [status.skipped for status in pipeline.status()]}


def _sessions(pipeline: Pipeline, *, revs: bool) -> Json:
    """The export, with each session's messages added."""
    sessions = pipeline.export(revs=revs)
    for session in sessions:
        messages = msgspec.to_builtins(pipeline.messages(session["id"]))
        session["messages"] = messages if revs else [{**message, "rev": None} for message in messages]
    return {"sessions": sessions}


def _require_same(expected: Json, found: Json, when: str) -> None:
    if difference := next(_differences(expected, found, ""), None):
        raise AssertionError(f"{when}, {difference.lstrip('.')}")


def _differences(expected: Any, found: Any, path: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() == found.keys():
        for key in expected:
            yield from _differences(expected[key], found[key], f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(found, list):
        if len(expected) != len(found):
            yield f"{path} has {len(found)} items, not {len(expected)}."
        for index, (one, other) in enumerate(zip(expected, found, strict=False)):
            yield from _differences(one, other, f"{path}[{index}]")
    elif expected != found:
        yield f"{path} is {found!r:.200}, not {expected!r:.200}."


def _require(condition: object, fault: str) -> None:
    """Like `assert`, but `python -O` does not remove it."""
    if not condition:
        raise AssertionError(fault)

"""Sessions as a trace that Perfetto opens: the Trace Event Format, with a process for each session."""

import sqlite3
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from runfall.model import Call, Run, Session
from runfall.outputs import safe_json
from runfall.store import queries

MICROS_PER_MS = 1000
TRACKS = ("Runs", "Waiting for you", "Calls", "Background")

TraceEvent = dict[str, Any]


class Slice(NamedTuple):
    start_ts: int
    end_ts: int
    track: str
    name: str
    category: str
    details: dict[str, Any]


class PerfettoTrace:
    head = b'{"displayTimeUnit":"ms","traceEvents":['
    tail = b"\n]}\n"

    def __init__(self, session_count: int) -> None:
        self._separator = b"\n"
        self._pids = count(1)
        self._tids = count(session_count + 1)  # unique in the whole trace, and none is also a process id

    def session(self, db: sqlite3.Connection, session: Session) -> Iterator[bytes]:
        for event in self._events(db, session):
            yield self._separator + safe_json.encode(event)
            self._separator = b",\n"

    def _events(self, db: sqlite3.Connection, session: Session) -> Iterator[TraceEvent]:
        pid = next(self._pids)
        kind = "Subagent" if session.parent_session_id else session.agent
        yield _metadata("process_name", pid, pid, name=f"{kind}: {session.title or session.native_id}")
        yield _metadata("process_sort_index", pid, pid, sort_index=pid)
        runs = queries.runs(db, session.id)
        slices = [each for run in runs for each in _slices(run, queries.calls_of_runs(db, [run.id]))]
        for track in TRACKS:
            for lane in _lanes([each for each in slices if each.track == track]):
                tid = next(self._tids)
                yield _metadata("thread_name", pid, tid, name=track)
                yield _metadata("thread_sort_index", pid, tid, sort_index=tid)
                yield from (_complete_event(each, pid, tid) for each in lane)


def _slices(run: Run, calls: list[Call]) -> Iterator[Slice]:
    name = f"Run #{run.idx} {run.user_prompt}".strip()
    details = {"id": run.id, "status": run.status, "time": run.time}
    yield Slice(run.start_ts, run.end_ts, "Runs", name, "run", details)
    for wait in run.waits:
        yield Slice(wait.start_ts, wait.end_ts or run.end_ts, "Waiting for you", "Waiting", "waiting", {})
    for call in calls:
        name = f"{call.name} {call.summary}".strip()
        details = {"id": call.id, "status": call.status, "exit_code": call.exit_code}
        yield Slice(call.start_ts, call.end_ts or run.end_ts, "Calls", name, call.family, details)
        if work := call.background:
            span = call.end_ts or call.start_ts, work.end_ts or run.end_ts
            yield Slice(*span, "Background", name, call.family, {"id": call.id, "status": work.status})


def _lanes(slices: list[Slice]) -> list[list[Slice]]:
    """Put each slice in the first free lane: a thread's slices must nest, and parallel calls do not."""
    lanes: list[list[Slice]] = []
    for each in sorted(slices, key=lambda each: (each.start_ts, each.end_ts)):
        free = next((lane for lane in lanes if max(lane[-1][:2]) <= each.start_ts), None)
        if free is None:
            lanes.append(free := [])
        free.append(each)
    return lanes


def _metadata(kind: str, pid: int, tid: int, **values: str | int) -> TraceEvent:
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": values}


def _complete_event(each: Slice, pid: int, tid: int) -> TraceEvent:
    return {
        "ph": "X",
        "name": each.name,
        "cat": each.category,
        "pid": pid,
        "tid": tid,
        "ts": each.start_ts * MICROS_PER_MS,
        "dur": max(0, each.end_ts - each.start_ts) * MICROS_PER_MS,
        "args": each.details,
    }

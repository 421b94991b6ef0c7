"""Compares an export with a `truth.json`, which comes from the script that drove the agent.

Runs with no calls are not compared. A call that is `open` in the truth never got a result: it must be
`interrupted` if a later run follows. `stored_as` is another status that the stored bytes support.
"""

from collections.abc import Iterator, Sequence

from runfall.testing.pipeline import Json, calls_of

RESULT_LAG_MS = 2000  # how long after a tool's real end its result may be stamped


def truth_faults(truth: Json, sessions: Sequence[Json]) -> list[str]:
    """Each way in which `sessions` differs from `truth`, in words. An empty list is a pass."""
    return list(_Comparison(truth, sessions).faults())


class _Comparison:
    def __init__(self, truth: Json, sessions: Sequence[Json]) -> None:
        self.truth = truth
        self.sessions = sessions
        self.slack_ms = truth.get("slack_ms", 250)
        self.by_id = {session["id"]: session for session in sessions}
        self.by_name = {session["native_id"]: session for session in sessions}
        for call in calls_of(*sessions):  # the truth names a subagent that has no id after its call
            if child := self.by_id.get(call["child_session_id"]):
                self.by_name[f"inline:{call['native_id']}"] = child

    def id_of(self, name: str | None) -> str | None:
        return name and self.by_name.get(name, {"id": f"(missing {name})"})["id"]

    def faults(self) -> Iterator[str]:
        for want in self.truth["sessions"]:
            got = self.by_name.get(want["id"])
            for fault in self.session_faults(want, got) if got else ["missing"]:
                yield f"session {want['id']}: {fault}"
        expected = {self.id_of(want["id"]) for want in self.truth["sessions"]}
        for session in self.sessions:
            if session["id"] not in expected and (session["parent_session_id"] or calls_of(session)):
                yield f"session {session['native_id']}: not in the truth"
        if len(self.by_id) != len(self.sessions):
            yield "a session is exported twice"

    def session_faults(self, want: Json, got: Json) -> Iterator[str]:
        yield from _differs("parent", got["parent_session_id"], self.id_of(want["parent_id"]))
        if want.get("output_tokens") is not None:
            yield from _differs("output tokens", got["usage"]["output_tokens"], want["output_tokens"])
        want_runs = [run for run in want["runs"] if run["calls"]]
        got_runs = sorted((run for run in got["runs"] if run["tool_calls"]), key=lambda run: run["idx"])
        if len(got_runs) != len(want_runs):
            yield f"runs with calls {[run['user_prompt'] for run in got_runs]}, expected {len(want_runs)}"
            return
        for nth, (want_run, run) in enumerate(zip(want_runs, got_runs, strict=True), 1):
            next_call_ts = got_runs[nth]["tool_calls"][0]["start_ts"] if nth < len(got_runs) else None
            for fault in self.run_faults(want_run, run, want_run is not want["runs"][-1], next_call_ts):
                yield f"run {run['idx']}: {fault}"

    def run_faults(self, want: Json, got: Json, run_follows: bool, next_call_ts: int | None) -> Iterator[str]:
        yield from _differs("prompt", got["user_prompt"].strip().strip('"'), want["prompt"].strip()[:200])
        calls = [call for call in got["tool_calls"] if not call["parent_call_id"]]
        got_ids, want_ids = [call["native_id"] for call in calls], [call["id"] for call in want["calls"]]
        if got_ids != want_ids:
            yield from _differs("calls", got_ids, want_ids)
            return
        for want_call, call in zip(want["calls"], calls, strict=True):
            faults = [*self.call_faults(want_call, call, run_follows), *self.time_faults(want_call, call)]
            if call["end_ts"] and next_call_ts and call["end_ts"] > next_call_ts:
                faults.append("ended after the next run's first call began")
            if want_call["status"] == "ok" and not want_call.get("inner_optional"):
                inner = [each for each in got["tool_calls"] if each["parent_call_id"] == call["id"]]
                faults += self.inner_faults(want_call.get("inner", []), inner)
            yield from (f"call {want_call['id']}: {fault}" for fault in faults)

    def call_faults(self, want: Json, got: Json, run_follows: bool) -> Iterator[str]:
        if "name" in want and not got["name"].endswith(f"__{want['name']}"):
            yield from _differs("name", got["name"], want["name"])
        if got["status"] != want.get("stored_as"):
            status = "interrupted" if want["status"] == "open" and run_follows else want["status"]
            yield from _differs("status", got["status"], status)
        yield from _differs("child", got["child_session_id"], self.id_of(want.get("child_session_id")))

    def time_faults(self, want: Json, got: Json) -> Iterator[str]:
        slack, start, end = self.slack_ms, got["start_ts"], got["end_ts"]
        length = None if end is None else end - start
        if want["status"] == "open" or "duration_ms" in want:
            yield from _differs("length", length, want.get("duration_ms"))
        answered = want["status"] in ("ok", "error")
        if answered and "min_ms" in want and (length is None or length < max(0, want["min_ms"] - slack)):
            yield f"lasted {length} ms, expected at least {want['min_ms']}"
        if want.get("max_ms") and length is not None and length > want["max_ms"]:
            yield f"lasted {length} ms, expected at most {want['max_ms']}"
        if want.get("real_start_ms") and start > want["real_start_ms"] + slack:
            yield f"began at {start}, but was already running at {want['real_start_ms']}"
        real_end = None if want.get("background") else want.get("real_end_ms")
        if real_end and end is not None and not -slack <= end - real_end <= RESULT_LAG_MS:
            yield f"ended at {end}, but really at {real_end}"
        if least := want.get("background_min_ms"):
            background_end = (got["background"] or {}).get("end_ts")
            if background_end is None or background_end - start < least - slack:
                yield f"background ended at {background_end}, expected {least} ms or more after {start}"

    def inner_faults(self, want: list[Json], got: list[Json]) -> Iterator[str]:
        statuses = [sorted(call["status"] for call in calls) for calls in (got, want)]
        if statuses[0] != statuses[1]:
            yield from _differs("nested calls", *statuses)
            return
        lengths = sorted(call["end_ts"] - call["start_ts"] for call in got)
        least = sorted(call["min_ms"] for call in want)
        if any(length < min_ms - self.slack_ms for length, min_ms in zip(lengths, least, strict=True)):
            yield f"nested calls lasted {lengths} ms, expected at least {least}"


def _differs(what: str, got: object, want: object) -> Iterator[str]:
    if got != want:
        yield f"{what} {got!r}, expected {want!r}"

"""Sends each finished run to an OpenTelemetry collector, over OTLP/HTTP. The store is the queue."""

import time
from collections.abc import Mapping
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, urlsplit

from msgspec import field
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from runfall.feed.cursor import Cursor
from runfall.health import Health, ProblemError
from runfall.model import Run
from runfall.outputs.otlp_answers import Answer
from runfall.outputs.otlp_spans import is_part_of_a_parent_trace, trace_of
from runfall.outputs.sink import RetryLaterError
from runfall.outputs.state_file import StateFile
from runfall.source import Problem
from runfall.store import Reader, queries
from runfall.store.changes import Filter, changes_since, read_log

SETTLE_SECONDS = 1.0  # a run's last lines arrive one by one, and its trace should wait for them all
TIMEOUT_SECONDS = 10
MAX_REMEMBERED_RUNS = 2000
TRACES_PATH = "/v1/traces"

_KEPT = "Runs are kept until it takes them."
_CHECK_URL = "Check the --otlp URL (OTLP over HTTP, usually port 4318)."
_RUNS = Filter(kinds=frozenset({"runs"}))


class Progress(Cursor, frozen=True, omit_defaults=False):
    runs: dict[str, tuple[int, int]] = field(default_factory=dict)  # by id: `end_ts` and `call_count` as sent


def endpoint_at(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "@" in parts.netloc:
        raise ValueError("write it like http://127.0.0.1:4318, and give credentials with --otlp-header.")
    return parts if parts.path.strip("/") else parts._replace(path=TRACES_PATH)


class TraceSender:
    def __init__(self, url: str, headers: Mapping[str, str], reader: Reader, *, bodies: bool) -> None:
        self._endpoint = endpoint_at(url)
        self.health = Health("otlp", self._endpoint._replace(query="").geturl())
        self._secrets = list(headers.values())
        self._headers = {**headers, "Content-Type": "application/x-protobuf"}
        self._bodies = bodies
        self._file = StateFile(reader.path.parent, url, Progress)
        with reader.transaction() as db:
            log = read_log(db)
        if not self._file.state.belongs_to(log):  # a new collector gets the runs that finish from now on
            self._file.reset(Progress(store_id=log.store_id, rev=log.rev))
        self._rev = self._file.state.rev  # all up to here is sent, or needs no sending
        self._settling_rev, self._settled_time = self._rev, 0.0

    def deliver(self, reader: Reader) -> bool:
        """Sends the finished runs that have not changed for `SETTLE_SECONDS`."""
        if time.monotonic() < self._settled_time:
            return True
        while self._rev < self._settling_rev:
            with reader.transaction() as db:
                changes = changes_since(db, self._rev, _RUNS)
            for run in changes.rows:
                if isinstance(run, Run) and run.rev <= self._settling_rev and run.status != "open":
                    self._send(reader, run)
            self._rev = min(changes.rev, self._settling_rev)
        with reader.transaction() as db:
            self._settling_rev, self._settled_time = read_log(db).rev, time.monotonic() + SETTLE_SECONDS
        return self._settling_rev > self._rev

    def _send(self, reader: Reader, run: Run) -> None:
        progress = self._file.state
        since, call_count = progress.runs.get(run.id, (-1, -1))
        if run.call_count <= call_count:
            return
        with reader.transaction() as db:
            session = queries.session(db, run.session_id)
            if session is None or is_part_of_a_parent_trace(db, session, run):
                return
            trace = trace_of(db, session, run, bodies=self._bodies, since=since)
        self._check_answer(self._post(ExportTraceServiceRequest(resource_spans=[trace]).SerializeToString()))
        self._rev = run.rev
        runs = [*progress.runs.items(), (run.id, (run.end_ts, run.call_count))]
        self._file.save(replace(progress, rev=run.rev, runs=dict(runs[-MAX_REMEMBERED_RUNS:])))

    def _post(self, payload: bytes) -> Answer:
        """Uses `http.client`, which follows no redirect or proxy: a trace goes only where the user said."""
        endpoint = self._endpoint
        connect = HTTPSConnection if endpoint.scheme == "https" else HTTPConnection
        try:
            with closing(connect(endpoint.netloc, timeout=TIMEOUT_SECONDS)) as connection:
                target = endpoint._replace(scheme="", netloc="").geturl()
                connection.request("POST", target, payload, self._headers)
                return Answer.read(connection.getresponse(), self._secrets)
        except (OSError, HTTPException) as error:
            cause = f"The collector cannot be reached ({type(error).__name__})."
            raise ProblemError(cause, f"{_CHECK_URL} {_KEPT}") from error

    def _check_answer(self, answer: Answer) -> None:
        """Raises if the trace is to be sent again, and counts it if it is lost."""
        reason = f": {answer.reason}" if answer.reason else "."
        answered = f"The collector answered {answer.status}{reason}"
        if answer.is_busy:
            raise RetryLaterError(answered, _KEPT, answer.delay_seconds)
        if answer.is_misdirected:
            raise ProblemError(answered, f"{self._advice(answer)} {_KEPT}")
        if not answer.is_accepted:
            self._count_lost("refused", f"The collector refused a trace with {answer.status}{reason}", 1)
        elif answer.rejected_spans > 0:
            self._count_lost("rejected", f"The collector rejected spans{reason}", answer.rejected_spans)

    def _advice(self, answer: Answer) -> str:
        if answer.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return "Give its credentials with --otlp-header."
        if not self._endpoint.path.endswith(TRACES_PATH):
            return f"A path in the --otlp URL is used as it is: add {TRACES_PATH} to it."
        return _CHECK_URL

    def _count_lost(self, part: str, cause: str, count: int) -> None:
        fix = "They are not sent again. Its own log may say more; it may limit their size."
        self.health.skip(part, Problem(where=self.health.location, cause=cause, fix=fix, count=count))

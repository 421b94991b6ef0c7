"""Sends each finished run to an OpenTelemetry collector, over OTLP/HTTP. The store is the queue."""

import time
from collections.abc import Mapping
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, urlsplit

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from runfall.model import Run
from runfall.outputs.courier import DeliveryError, Notebook
from runfall.outputs.otlp_spans import is_part_of_a_parent_trace, trace_of
from runfall.store import Reader, queries
from runfall.store.changes import Filter, changes_since, read_log

SETTLE_SECONDS = 1.0  # a run's last lines come one by one, and its trace should go once
TIMEOUT_SECONDS = 10
REMEMBERED = 2000
NEVER_TAKEN = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
_RUNS = Filter(kinds=frozenset({"runs"}))


class Sent(msgspec.Struct):
    store_id: str = ""
    rev: int = 0
    runs: dict[str, tuple[int, int]] = {}  # the end and the number of calls that each was sent with


def endpoint_at(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError("write it like http://127.0.0.1:4318, and give credentials with --otlp-header.")
    return parts if parts.path.strip("/") else parts._replace(path="/v1/traces")


class TraceSender:
    name = "otlp"

    def __init__(self, url: str, headers: Mapping[str, str], reader: Reader, *, bodies: bool) -> None:
        self._endpoint = endpoint_at(url)
        self.location = self._endpoint._replace(query="").geturl()
        self.refused = 0
        self._headers = {**headers, "Content-Type": "application/x-protobuf"}
        self._bodies = bodies
        self._notebook = _resumed(url, reader)
        self._looked = (self._notebook.state.rev, 0.0)  # the store's rev at an earlier look, and when

    def deliver(self, reader: Reader) -> bool:
        sent, (settled_rev, looked_time) = self._notebook.state, self._looked
        if time.monotonic() - looked_time < SETTLE_SECONDS:
            return True
        while sent.rev < settled_rev:
            with reader.transaction() as db:
                changes = changes_since(db, sent.rev, _RUNS)
            for run in changes.rows:
                if isinstance(run, Run) and run.rev <= settled_rev and run.status != "open":
                    self._send(reader, run)
            sent.rev = min(changes.rev, settled_rev)
        with reader.transaction() as db:
            self._looked = (read_log(db).rev, time.monotonic())
        return self._looked[0] > sent.rev

    def _send(self, reader: Reader, run: Run) -> None:
        sent = self._notebook.state
        since, call_count = sent.runs.get(run.id, (-1, -1))
        if run.call_count <= call_count:
            return
        with reader.transaction() as db:
            session = queries.session(db, run.session_id)
            if session is None or is_part_of_a_parent_trace(db, session, run):
                return
            trace = trace_of(db, session, run, bodies=self._bodies, since=since)
        self._post(ExportTraceServiceRequest(resource_spans=[trace]).SerializeToString())
        sent.rev = run.rev
        sent.runs = dict([*sent.runs.items(), (run.id, (run.end_ts, run.call_count))][-REMEMBERED:])
        self._notebook.save()

    def _post(self, payload: bytes) -> None:
        """`http.client` follows no redirect and uses no proxy, so this goes only where the user said."""
        endpoint = self._endpoint
        connect = HTTPSConnection if endpoint.scheme == "https" else HTTPConnection
        fix = "Check the --otlp URL (OTLP over HTTP, usually port 4318). Runs are kept until it takes them."
        try:
            with closing(connect(endpoint.netloc, timeout=TIMEOUT_SECONDS)) as connection:
                target = endpoint._replace(scheme="", netloc="").geturl()
                connection.request("POST", target, payload, self._headers)
                status = connection.getresponse().status
        except (OSError, HTTPException) as error:
            raise DeliveryError(f"The collector cannot be reached ({type(error).__name__}).", fix) from error
        if status in NEVER_TAKEN:
            self.refused += 1
        elif not HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
            raise DeliveryError(f"The collector answered {status}.", fix)


def _resumed(url: str, reader: Reader) -> Notebook[Sent]:
    """A collector that is new to this store gets the runs that finish from now on."""
    notebook = Notebook(reader.path.parent, url, Sent)
    with reader.transaction() as db:
        log = read_log(db)
    if notebook.state.store_id != log.store_id or notebook.state.rev > log.rev:
        notebook.state = Sent(log.store_id, log.rev)
        notebook.save()
    return notebook

"""A finished run, its calls and its subagents as one trace, by OpenTelemetry's GenAI conventions."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status

from runfall import __version__
from runfall.model import Call, Run, Session, Usage
from runfall.store import queries, rows
from runfall.timeline.bodies import input_body

BODY_CHARS = 32_000
NANOS_PER_MS = 1_000_000

# The conventions' name for the maker of the models whose names match.
_PROVIDERS = {
    "anthropic": re.compile(r"claude"),
    "openai": re.compile(r"\b(?:gpt|codex|o\d)\b"),
    "gcp.gemini": re.compile(r"gemini"),
    "deepseek": re.compile(r"deepseek"),
    "mistral_ai": re.compile(r"stral"),
    "x_ai": re.compile(r"grok"),
}

Attributes = dict[str, str | int | bool | None]


def is_part_of_a_parent_trace(db: sqlite3.Connection, session: Session, run: Run) -> bool:
    launchers = queries.calls(db, [session.parent_call_id] if session.parent_call_id else [])
    outer = queries.run(db, launchers[0].run_id) if launchers else None
    return outer is not None and (outer.status == "open" or run.start_ts <= outer.end_ts)


def trace_of(
    db: sqlite3.Connection, session: Session, run: Run, *, bodies: bool, since: int
) -> ResourceSpans:
    """Builds the trace. For a reopened run, `since` leaves out the calls that were sent before."""
    spans = _Tracer(db, _id(run.id, 16), bodies).run_spans(session, run, b"", since)
    scope = ScopeSpans(spans=spans)
    scope.scope.name, scope.scope.version = "runfall", __version__
    resource = Resource(attributes=_encode({"service.name": session.agent, "host.name": session.host}))
    return ResourceSpans(resource=resource, scope_spans=[scope])


@dataclass(frozen=True, slots=True)
class _Tracer:
    db: sqlite3.Connection
    trace_id: bytes
    bodies: bool

    def run_spans(self, session: Session, run: Run, parent: bytes, since: int = -1) -> Iterator[Span]:
        attributes: Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": _provider(session),
            "gen_ai.agent.name": session.agent,
            "gen_ai.conversation.id": session.native_id,
            "gen_ai.request.model": session.model,
            "runfall.session.id": session.id,
            "runfall.run.number": run.idx,
            "runfall.time.model_ms": run.time.model_ms,
            "runfall.time.waiting_ms": run.time.waiting_ms,
            **_usage(queries.usage_of_run(self.db, run)),
        }
        if self.bodies:
            prompt = [{"role": "user", "parts": [{"type": "text", "content": run.user_prompt}]}]
            attributes["gen_ai.input.messages"] = msgspec.json.encode(prompt).decode()
        yield self._span(run, f"invoke_agent {session.agent}", parent, run.end_ts, attributes)
        calls = queries.calls_of_runs(self.db, [run.id])
        known = {call.id for call in calls}
        for call in (call for call in calls if call.start_ts > since):
            script_id = call.parent_call_id if call.parent_call_id in known else None
            yield self._call_span(call, run, _id(script_id or run.id, 8))
            yield from self._subagent_spans(call, run)

    def _call_span(self, call: Call, run: Run, parent: bytes) -> Span:
        attributes: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.native_id,
            "process.exit.code": call.exit_code,
            "runfall.tool.family": call.family,
            "runfall.approximate": call.approximate or call.end_ts is None,
        }
        if self.bodies:
            full = rows.full_call(self.db, call)
            attributes["gen_ai.tool.call.arguments"] = input_body(full.input, BODY_CHARS).decode()
            attributes["gen_ai.tool.call.result"] = full.result and full.result[:BODY_CHARS]
        subagent = call.background if call.family == "subagent" else None
        end_ts = (subagent.end_ts if subagent else call.end_ts) or run.end_ts
        return self._span(call, f"execute_tool {call.name}", parent, end_ts, attributes)

    def _subagent_spans(self, call: Call, outer: Run) -> Iterator[Span]:
        for child in queries.subagents_of(self.db, call):
            for run in queries.runs(self.db, child.id):
                if run.start_ts <= outer.end_ts:
                    yield from self.run_spans(child, run, _id(call.id, 8))

    def _span(self, row: Run | Call, name: str, parent: bytes, end_ts: int, attributes: Attributes) -> Span:
        failed = row.status in ("error", "denied", "interrupted")
        outcome: Attributes = {"runfall.status": row.status, "error.type": row.status if failed else None}
        return Span(
            trace_id=self.trace_id,
            span_id=_id(row.id, 8),
            parent_span_id=parent,
            name=name,
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=row.start_ts * NANOS_PER_MS,
            end_time_unix_nano=max(row.start_ts, end_ts) * NANOS_PER_MS,
            attributes=_encode(attributes | outcome),
            status=Status(code=Status.STATUS_CODE_ERROR if failed else Status.STATUS_CODE_UNSET),
        )


def _provider(session: Session) -> str:
    """The conventions require one. Transcripts seldom name it, so it goes by the model, or else the agent."""
    model = (session.model or "").lower()
    return next((name for name, models in _PROVIDERS.items() if models.search(model)), session.agent)


def _usage(usage: Usage | None) -> Attributes:
    if usage is None:
        return {}
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens + cached,  # the conventions count the cache in
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
    }


def _id(row_id: str, size: int) -> bytes:
    """Derives a trace or span id from a row's id, so that a collector can recognise a repeat."""
    return blake2b(row_id.encode(), digest_size=size).digest()


def _encode(attributes: Attributes) -> list[KeyValue]:
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items() if value is not None]


def _value(value: str | int | bool) -> AnyValue:
    if isinstance(value, bool):
        return AnyValue(bool_value=value)
    return AnyValue(int_value=value) if isinstance(value, int) else AnyValue(string_value=value)

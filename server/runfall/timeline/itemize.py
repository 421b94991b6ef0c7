"""Turns one session's events into items and bodies. Nothing here knows what was folded before."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, assert_never, get_args

import msgspec

from runfall import events, ids
from runfall.events import Event, Speaker, place_at
from runfall.model import PROMPT_CHARS, Notice
from runfall.timeline import bodies, items, tools
from runfall.timeline.bodies import Body
from runfall.timeline.items import NANODOLLARS, Copyable, SessionItem
from runfall.toolspec import ToolSpec

UNPLACED = -1  # the place of a detail or an undo whose event gave none

# The line that decoders put in a text for an attachment. A pattern that began with ^ would be slow.
_ATTACHMENT = re.compile(r"\[(?<=^\[)(?:image|document|file): .*\]$\n?", re.MULTILINE)
_PYTEST_SUMMARY = re.compile(r" in (\d{1,6}\.\d\d)s(?: \([\d:]+\))?[ =\n]*\Z")
_DETAIL_NAMES = get_args(items.DetailName)

Bodies = dict[tuple[str, items.Fingerprint | None], Body]  # by message id and fingerprint


class Itemizer(msgspec.Struct, frozen=True):
    session_id: str
    agent_name: str
    tool_specs: Mapping[str, ToolSpec]
    version: int
    session_items: list[SessionItem] = []
    copyables: dict[str, Copyable] = {}  # merged, by id
    bodies: Bodies = {}
    observations: dict[str, events.Observed] = {}  # by call
    patches: dict[str, str] = {}  # by call
    _call_ids: dict[str, str] = {}  # by key, so that each is hashed once

    def add(self, event: Event) -> None:
        # Nine in ten events are of these types, and `match` would test each several times slower.
        if type(event) is events.CallBegan:
            self._add_call_start(event)
        elif type(event) is events.CallEnded:
            self._add_call_result(event)
        elif type(event) is events.Spent:
            self._add_request(event)
        elif type(event) is events.Said:
            self._add_text(event, event.role, event.notice, None)
        elif type(event) is events.TurnEnded:
            self._add_turn_end(event)
        else:
            self._add_other(event)

    def _add_other(self, event: Event) -> None:
        match event:
            case events.Prompted():
                self._add_prompt(event)
            case events.SessionSeen():
                self.session_items.extend(self._details(event))
            case events.Observed():
                self.observations[self._id("call", event.key)] = event
            case (
                events.Presence()
                | events.ProcessSeen()
                | events.Waited()
                | events.Printed()
                | events.RequestFailed()
            ):
                self.session_items.append(self._live_item(event))
            case (
                events.Woke()
                | events.CallAbandoned()
                | events.Spawned()
                | events.TaskEnded()
                | events.Undone()
                | events.Rewound()
            ):
                self.session_items.append(self._session_item(event))
            case _:  # the first counts only as activity, and the second is counted by its source
                assert isinstance(event, events.ReplyBegan | events.Unknown)

    def _keep(self, item: Copyable) -> None:
        known = self.copyables.get(item.id)
        self.copyables[item.id] = items.merge(known, item) if known else item

    def _add_request(self, event: events.Spent) -> None:
        tokens = items.Tokens(
            output=event.output_tokens,
            input=event.input_tokens,
            cache_read=event.cache_read_tokens,
            cache_write=event.cache_write_tokens,
            nanodollars=round(event.cost_usd * NANODOLLARS) if event.cost_usd else 0,
            priced=0 if event.cost_usd is None else 1,
        )
        request_id, model = self._id("spend", event.key), event.model and bodies.name(event.model)
        self._keep(items.Request(request_id, self.version, event.position, event.ts, tokens, model))

    def _add_turn_end(self, event: events.TurnEnded) -> None:
        status, certain, error = event.status, event.certain, event.error and bodies.name(event.error)
        end_id = self._id("end", f"{event.key} {status} {certain}")
        self._keep(items.TurnEnd(end_id, self.version, event.position, event.ts, status, certain, error))

    def _session_item(
        self,
        event: events.Woke
        | events.CallAbandoned
        | events.Spawned
        | events.TaskEnded
        | events.Undone
        | events.Rewound,
    ) -> SessionItem:
        version = self.version
        match event:
            case events.Woke():
                turn_id = self._id("turn", event.key)
                return items.Turn(turn_id, version, event.position, event.ts, False, event.task)
            case events.CallAbandoned():
                return items.Abandonment(ids.abandonment_id(self._id("call", event.key)), version)
            case events.Spawned():
                child = None if event.child is None else ids.session_id(self.agent_name, event.child)
                token = None if event.token is None else ids.suffix(self.agent_name, event.token)
                return items.Spawn(
                    ids.spawn_id(self._id("call", event.key)), version, child, token, several=event.several
                )
            case events.TaskEnded():
                task_id = self._id("task", event.task)
                return items.TaskEnd(
                    task_id, version, event.task, event.ts, event.status, event.exit_code, event.certain
                )
            case events.Undone():
                place = UNPLACED if event.place is None else event.place
                return items.Undo(ids.undo_id(self._id("turn", event.key)), version, place, event.undone)
            case events.Rewound():
                rewind_id = self._id("rewind", f"{event.ordinal} {event.ts}")
                return items.Rewind(rewind_id, version, event.ordinal, event.ts)
            case _:
                assert_never(event)

    def _live_item(
        self,
        event: events.Presence | events.ProcessSeen | events.Waited | events.Printed | events.RequestFailed,
    ) -> SessionItem:
        version = self.version
        match event:
            case events.ProcessSeen():
                return items.Sighting(self._id("sighting", ""), version, event.ts, event.process)
            case events.Waited():
                approval_id = ids.approval_id(self._id("call", event.key))
                return items.Approval(approval_id, version, event.ts, event.end_ts, event.ground, event.nth)
            case events.Printed():
                output_id, tail = ids.output_id(self._id("call", event.key)), bodies.output_tail(event.text)
                self.bodies[output_id, bodies.fingerprint(tail)] = Body(tail)
                return items.Output(
                    output_id, version, event.ts, bodies.fingerprint(tail), bodies.last_line(tail)
                )
            case events.RequestFailed():
                failure = (event.attempt, event.cause and bodies.name(event.cause), event.retry_ts)
                return items.RequestFailure(
                    self._id("failure", event.key), version, event.position, event.ts, *failure
                )
            case events.Presence():
                reason = event.waiting_for and bodies.name(event.waiting_for)
                report_id = self._id("process", f"{event.ts} {event.state} {reason}")
                place = place_at(event.ts) if event.place is None else event.place
                return items.ProcessReport(
                    report_id, version, place, event.ts, event.state, reason, event.watched
                )
            case _:
                assert_never(event)

    def _id(self, kind: str, key: str) -> str:
        return self.session_id + ids.suffix(kind, key)

    def _details(self, event: events.SessionSeen) -> Iterator[SessionItem]:
        place = UNPLACED if event.place is None else event.place
        for name in _DETAIL_NAMES:
            if (value := getattr(event, name)) is not None:
                yield items.Detail(
                    self._id("detail", name), self.version, place, name, self._detail_value(name, value)
                )
        if event.copied_from is not None and event.copied_from != event.session:
            origin_id = ids.session_id(self.agent_name, event.copied_from)
            yield items.Origin(self._id("origin", origin_id), self.version, origin_id)

    def _detail_value(self, name: items.DetailName, value: Any) -> str | float:
        match name:
            case "parent":
                return ids.session_id(self.agent_name, value)
            case "token":
                return ids.suffix(self.agent_name, value)
            case "cost_usd" | "records_waiting" | "unread" | "context_window":
                return float(value)
            case "quota":
                return msgspec.json.encode(value).decode()
        return bodies.name(value)

    def _add_prompt(self, event: events.Prompted) -> None:
        turn_id = self._id("turn", event.key)
        body = self._add_text(event, "user", None, turn_id)
        prompt = (_ATTACHMENT.sub("", event.text).strip() or event.text.strip())[:PROMPT_CHARS]
        turn = items.Turn(
            turn_id,
            self.version,
            event.position,
            event.ts,
            True,
            None,
            event.ordinal,
            prompt,
            body,
            event.by_person,
        )
        self.session_items.append(turn)

    def _add_text(
        self, event: events.Said | events.Prompted, role: Speaker, notice: Notice | None, turn_id: str | None
    ) -> items.Fingerprint:
        content = bodies.text_body(event.text)
        text_id, fingerprint = self._id("text", event.key), bodies.fingerprint(content)
        self._keep(
            items.Text(text_id, self.version, event.position, event.ts, role, fingerprint, turn_id, notice)
        )
        self.bodies[text_id, fingerprint] = Body(content)
        return fingerprint

    def _add_call_start(self, event: events.CallBegan) -> None:
        content = bodies.input_body(event.input)
        name = bodies.name(event.name)
        mcp_server = event.mcp_server and bodies.name(event.mcp_server)
        tool = tools.describe(self.tool_specs, name, event.input, mcp_server, event.summary)
        command = tool.command
        start = items.CallStart(
            version=self.version,
            ts=event.ts,
            timing=int(event.timing),
            place=event.position,
            placed=event.place is not None,
            native_id=bodies.name(event.native_id) if event.native_id else None,
            body=bodies.fingerprint(b"" if event.input is None else content),
            name=name,
            family=tool.family,
            mcp_server=tool.mcp_server,
            summary=tool.summary,
            signature=tool.signature,
            exec_ts=event.exec_ts,
            reply_place=event.reply_place,
            parent_suffix=None if event.parent_key is None else ids.suffix("call", event.parent_key),
            asks_person=event.asks_person,
            polls=event.polls,
            timeout_ms=tool.timeout_ms,
            default_timeout_ms=tool.default_timeout_ms,
            command=command.name if command else None,
            is_alone=command.is_alone if command else False,
            paths=tool.paths,
            is_quick=command.is_quick if command else False,
        )
        call_id = self._keep_call(event.key, start, None)
        self.bodies[ids.input_id(call_id), start.body] = Body(content, tool.subject)

    def _add_call_result(self, event: events.CallEnded) -> None:
        body = None if event.result is None else Body(bodies.text_body(event.result))
        result = items.CallResult(
            version=self.version,
            ts=event.ts,
            timing=int(event.timing),
            place=event.position,
            placed=event.place is not None,
            native_id=bodies.name(event.native_id) if event.native_id else None,
            body=bodies.fingerprint(body.content) if body else None,
            status=event.status,
            exit_code=event.exit_code,
            name=event.name and bodies.name(event.name),
            waited=event.waited,
            task=event.task,
            duration_ms=event.duration_ms,
            tests_ms=_tests_ms(event.result),
            is_answer=event.is_answer and body is not None,
        )
        call_id = self._keep_call(event.key, None, result)
        if body:
            self.bodies[ids.result_id(call_id), result.body] = body
        if event.patch:
            self.patches[call_id] = bodies.text_body(event.patch).decode()

    def _keep_call(self, key: str, start: items.CallStart | None, result: items.CallResult | None) -> str:
        call_id = self._call_ids.get(key) or self._call_ids.setdefault(key, self._id("call", key))
        self._keep(items.CallItem(call_id, self.version, bodies.name(key), start, result))
        return call_id


def _tests_ms(result: str | None) -> int | None:
    summary = _PYTEST_SUMMARY.search(result[-100:]) if result else None
    return round(float(summary[1]) * 1000) if summary else None

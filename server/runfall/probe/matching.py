"""Ties calls to the children of their agent. A tie is made only where no other reading is possible."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

import psutil
from msgspec import Struct

from runfall.probe import table
from runfall.probe.system import system
from runfall.probe.table import START_SLACK_MS
from runfall.processes import ProcessSpec
from runfall.store.open_work import OpenCall

SETTLED_MS = 2_000  # an agent's own helpers, such as git, are gone sooner

_QUOTING = re.compile(r"""[\s'"\\]+""")


class Child(Struct, frozen=True):
    """A child of an agent that may be a call's command."""

    process: psutil.Process
    parent: psutil.Process
    started_ts: int
    command: str
    call_id: str | None
    session: str | None
    output: str | None
    leads_group: bool

    @classmethod
    def read(cls, process: psutil.Process, parent: psutil.Process, spec: ProcessSpec) -> "Child":
        call_id, session = table.variables(process, spec.call_variable, spec.session_variable)
        command = spec.command(table.arguments(process))
        stdout = system.open_files(process).get(1, "") if spec.output else ""
        output = stdout if spec.output and re.search(spec.output, stdout) else None
        started_ts, leads_group = table.started_ts(process), system.leads_group(process.pid)
        return cls(process, parent, started_ts, command, call_id, session, output, leads_group)


class Wanted(Struct, frozen=True):
    """A call that should have a process, and has none yet."""

    call: OpenCall
    command: str
    owners: Sequence[psutil.Process]

    def may_be(self, child: Child) -> bool:
        row = self.call.row
        if child.parent not in self.owners or child.session not in (None, *self.call.native_sessions):
            return False
        if child.call_id:
            return child.call_id == row.native_id
        # An agent's own helpers stay in its process group, so there a command must show what it is.
        if not (child.leads_group or child.output or _ends_command(self, child)):
            return False
        if row.end_ts and child.started_ts > row.end_ts + START_SLACK_MS:
            return False
        return child.started_ts >= row.start_ts - START_SLACK_MS


def ties(
    wanted: Sequence[Wanted], children: Sequence[Child], now: int, *, by_elimination: bool
) -> Iterator[tuple[Wanted, Child]]:
    """Tries each sign in turn, the surest first. The last ties a call to the only child that is left."""

    def is_left(_: Wanted, child: Child) -> bool:
        return by_elimination and now - child.started_ts >= SETTLED_MS

    pairs = [(each, child) for each in wanted for child in children if each.may_be(child)]
    signs: list[Callable[[Wanted, Child], bool]] = [_is_named, _has_command, _ends_command, lambda *_: True]
    for sign in signs:
        fitting = [pair for pair in pairs if sign(*pair)]
        for call, child in fitting:
            is_unique = sum(other is call or rival is child for other, rival in fitting) == 1
            if is_unique and (sign is not signs[-1] or is_left(call, child)):
                yield call, child
                pairs = [pair for pair in pairs if pair[0] is not call and pair[1] is not child]


def _is_named(wanted: Wanted, child: Child) -> bool:
    return bool(child.call_id or (child.output and PurePath(child.output).stem == wanted.call.task))


def _has_command(wanted: Wanted, child: Child) -> bool:
    return unquoted(child.command) == unquoted(wanted.command)


def _ends_command(wanted: Wanted, child: Child) -> bool:
    """A shell replaces itself with its last command, so `cd api && make` comes to read `make`."""
    return bool(child.command) and unquoted(wanted.command).endswith(unquoted(child.command))


def unquoted(command: str) -> str:
    return _QUOTING.sub("", command)

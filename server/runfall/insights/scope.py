"""Finds the sessions and runs that a filter covers. A subagent goes with its top-level session."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from runfall.model import Run
from runfall.paths import project_of
from runfall.store import queries

LAST_TS = 2**53
IDLE_LIMIT_MS = 30 * 60_000  # after a longer gap, the person was away


class Filter(Struct, kw_only=True):
    since: Annotated[
        int, Meta(ge=0, le=LAST_TS, description="Runs that began then or later, in epoch ms.")
    ] = 0
    until: Annotated[int, Meta(ge=0, le=LAST_TS, description="Runs that began before then.")] = LAST_TS
    project: Annotated[str, Meta(description="A folder's last name, or a path with all below it.")] | None = (
        None
    )
    agent: str | None = None
    host: str | None = None


class Choices(Struct, kw_only=True):
    """The values that each filter can take in this period."""

    projects: list[str]
    agents: list[str]
    hosts: list[str]


class Member(NamedTuple):
    id: str
    parent_id: str | None
    agent: str
    host: str | None
    cwd: str | None
    last_ts: int


class Scope:
    def __init__(self, db: sqlite3.Connection, wanted: Filter) -> None:
        self.since, self.until = wanted.since, wanted.until
        query = "SELECT id, parent_id, agent, host, cwd, last_ts FROM sessions WHERE rev > 0"
        trees = list(_trees([Member(*columns) for columns in db.execute(query)]))
        recent = [tree for tree in trees if any(each.last_ts >= self.since - IDLE_LIMIT_MS for each in tree)]
        # Each tree is a top-level session, then its subagents at any depth.
        self.trees = [tree for tree in recent if _matches(tree[0], wanted)]

        # The runs just before the period tell how long the agent was idle before its first prompts.
        where = "start_ts < :until AND end_ts >= :since ORDER BY start_ts, idx"
        self.recent_runs: dict[str, list[Run]] = defaultdict(list)
        for run in queries.select(db, Run, where, {"since": self.since - IDLE_LIMIT_MS, "until": self.until}):
            self.recent_runs[run.session_id].append(run)

        self.runs = [run for tree in self.trees for member in tree for run in self._runs_of(member)]
        self.run_ids = json.dumps(sorted(run.id for run in self.runs))  # for `json_each`
        self.choices = _choices([tree[0] for tree in recent if any(map(self._runs_of, tree))])

    def _runs_of(self, member: Member) -> list[Run]:
        return [run for run in self.recent_runs[member.id] if run.start_ts >= self.since]


def _trees(sessions: list[Member]) -> Iterator[list[Member]]:
    """A subagent whose parent is not in the store is at the top of a tree."""
    known = {each.id for each in sessions}
    children = defaultdict(list)
    for each in sessions:
        children[each.parent_id if each.parent_id in known else None].append(each)
    for top in children[None]:
        tree = [top]
        for member in tree:  # it grows as it is walked
            tree += children[member.id]
        yield tree


def _matches(top: Member, wanted: Filter) -> bool:
    return (
        wanted.agent in (None, top.agent)
        and wanted.host in (None, top.host)
        and (wanted.project is None or _is_in_project(top.cwd, wanted.project))
    )


def _is_in_project(cwd: str | None, project: str) -> bool:
    if cwd is None:
        return False
    folder = project.replace("\\", "/").rstrip("/") + "/"
    return project == project_of(cwd) or (cwd.replace("\\", "/") + "/").startswith(folder)


def _choices(tops: list[Member]) -> Choices:
    return Choices(
        projects=sorted({project_of(each.cwd) for each in tops} - {""}),
        agents=sorted({each.agent for each in tops}),
        hosts=sorted({each.host for each in tops if each.host}),
    )

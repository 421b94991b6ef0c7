"""Adds up tokens and cost by model. A cost is the agent's own where it recorded one, and else an estimate."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from runfall.insights import prices
from runfall.insights.prices import Tokens
from runfall.insights.scope import Scope
from runfall.model import Session
from runfall.store import queries
from runfall.store.rows import id_range
from runfall.timeline.items import NANODOLLARS

UNKNOWN_MODEL = "unknown"

_PROMPT = "input_tokens + cache_read_tokens + cache_write_tokens"
_TIER = " + ".join(f"({_PROMPT} > {size})" for size in prices.TIERS)
_REQUESTS = f"""
    SELECT model, {_TIER} AS tier, count(*), max(ts), total(nanodollars),
        nanodollars IS NOT NULL AS is_priced,
        total(input_tokens), total(output_tokens), total(cache_read_tokens), total(cache_write_tokens)
    FROM requests WHERE id BETWEEN ? AND ? AND NOT is_copy AND ts >= ? AND ts < ?
    GROUP BY model, tier, is_priced
"""


class ModelTotals(Struct, kw_only=True):
    """The requests to one model. `input_tokens` leaves out the cache."""

    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None  # null if nothing was recorded and the model has no price
    estimated_usd: float  # the part of that which is an estimate


class Cost(Struct, kw_only=True):
    recorded_usd: float
    estimated_usd: float
    can_estimate: bool  # the `prices` extra is installed
    unpriced_models: list[str]  # some of their tokens are in neither sum
    # Only the totals of these are known, as of those that another machine sends.
    # Each counts whole, under its latest model, in the period of its last activity.
    sessions_counted_whole: int


class Spending(NamedTuple):
    """A session's requests to one model, in one tier of its prices."""

    session_id: str
    model: str
    tier: int
    requests: int  # 0 if only the session's total is known
    last_ts: int
    tokens: Tokens
    recorded_usd: float | None


def by_model(db: sqlite3.Connection, scope: Scope) -> tuple[list[ModelTotals], Cost]:
    parts: dict[str, list[Spending]] = defaultdict(list)
    for each in spending(db, scope):
        parts[each.model].append(each)
    models, unpriced = [], []
    for model, spent in sorted(parts.items()):
        recorded = [each.recorded_usd for each in spent if each.recorded_usd is not None]
        estimates = list(_estimates(model, (each for each in spent if each.recorded_usd is None)))
        known = [each for each in estimates if each is not None]
        if None in estimates:
            unpriced.append(model)
        models.append(
            ModelTotals(
                model=model,
                **_sum(spent)._asdict(),
                cost_usd=sum(recorded + known) if recorded or known else None,
                estimated_usd=sum(known),
            )
        )
    everything = [each for spent in parts.values() for each in spent]
    cost = Cost(
        recorded_usd=sum(each.recorded_usd or 0 for each in everything),
        estimated_usd=sum(each.estimated_usd for each in models),
        can_estimate=prices.is_installed(),
        unpriced_models=unpriced,
        sessions_counted_whole=sum(each.requests == 0 for each in everything),
    )
    return sorted(models, key=lambda each: (-(each.cost_usd or 0), -each.output_tokens)), cost


def spending(db: sqlite3.Connection, scope: Scope) -> Iterator[Spending]:
    ids = json.dumps([member.id for tree in scope.trees for member in tree])
    rows = {
        row.id: row
        for row in queries.select(db, Session, "id IN (SELECT value FROM json_each(:ids))", {"ids": ids})
    }
    for tree in scope.trees:
        sessions = [rows[member.id] for member in tree if member.id in rows]
        parts = [part for session in sessions for part in _of_session(db, session, scope)]
        yield from _with_running_total(sessions, parts)


def _of_session(db: sqlite3.Connection, session: Session, scope: Scope) -> Iterator[Spending]:
    usual_model, ids = session.model or UNKNOWN_MODEL, id_range(session.id)
    groups = db.execute(_REQUESTS, (*ids, scope.since, scope.until)).fetchall()
    if groups or db.execute("SELECT 1 FROM requests WHERE id BETWEEN ? AND ?", ids).fetchone():
        for model, tier, count, last_ts, nanodollars, is_priced, *counts in groups:
            tokens, cost = Tokens(*map(int, counts)), nanodollars / NANODOLLARS if is_priced else None
            if any(tokens) or cost:
                yield Spending(session.id, model or usual_model, tier, count, last_ts, tokens, cost)
    elif any(tokens := _tokens_of(session)) and scope.since <= session.last_ts < scope.until:
        yield Spending(session.id, usual_model, 0, 0, session.last_ts, tokens, None)


def _with_running_total(sessions: list[Session], parts: list[Spending]) -> Iterator[Spending]:
    """Shares out, by tokens, a cost that was recorded only for a whole session.

    The total of a top-level session covers its subagents that have none of their own.
    """
    payers = {each.id: each if each.usage.cost_usd is not None else sessions[0] for each in sessions}
    covered: dict[str, int] = defaultdict(int)
    for each in sessions:
        covered[payers[each.id].id] += sum(_tokens_of(each))
    itemized = {part.session_id for part in parts if part.recorded_usd is not None}
    for part in parts:
        payer = payers[part.session_id]
        if payer.usage.cost_usd is None or payer.id in itemized or not covered[payer.id]:
            yield part
        else:
            yield part._replace(recorded_usd=payer.usage.cost_usd * sum(part.tokens) / covered[payer.id])


def _estimates(model: str, parts: Iterable[Spending]) -> Iterator[float | None]:
    """Prices each tier once, as a lookup takes about a millisecond."""
    tiers: dict[int, list[Spending]] = defaultdict(list)
    for part in parts:
        tiers[part.tier].append(part)
    for alike in tiers.values():
        requests = sum(part.requests or prices.fewest_small_requests(part.tokens) for part in alike)
        yield prices.estimate(model, _sum(alike), requests, max(part.last_ts for part in alike))


def _tokens_of(session: Session) -> Tokens:
    return Tokens(*(getattr(session.usage, name) for name in Tokens._fields))


def _sum(parts: list[Spending]) -> Tokens:
    return Tokens(*map(sum, zip(*(part.tokens for part in parts), strict=True)))

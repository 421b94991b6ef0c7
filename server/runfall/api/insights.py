"""Routes for figures across sessions, and for the calls behind them."""

import sqlite3
from datetime import tzinfo
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from runfall.api.endpoint import Endpoint
from runfall.api.errors import bad_request
from runfall.insights import Insights, calls, gather
from runfall.insights.calls import CallsFilter
from runfall.insights.scope import Filter
from runfall.model import Call, Session
from runfall.store import queries
from runfall.store.totals import ran_ms

_ZONE = "The time zone of the days, such as Europe/Paris. By default it is the server's."


class InsightsQuery(Filter, kw_only=True):
    tz: Annotated[str, Meta(description=_ZONE)] | None = None


class MeasuredCall(Call, kw_only=True):
    ran_ms: int | None  # null if it never ran, or has not ended


class InsightCalls(Struct):
    calls: list[MeasuredCall]
    count: int  # of all that match, also beyond the limit
    sessions: list[Session]  # those of `calls`


def get_insights(db: sqlite3.Connection, query: InsightsQuery) -> Insights:
    """Where time and tokens went: by day, by command, by approval and by model."""
    _check_period(query)
    return gather(db, query, _zone(query.tz) if query.tz else None)


def list_insight_calls(db: sqlite3.Connection, query: CallsFilter) -> InsightCalls:
    """The calls behind a figure: those that ran longest first, or for approvals those that waited longest."""
    _check_period(query)
    found, count = calls.matching(db, query)
    sessions = (queries.session(db, id) for id in dict.fromkeys(call.session_id for call in found))
    measured = [MeasuredCall(**asdict(call), ran_ms=ran_ms(call)) for call in found]
    return InsightCalls(measured, count, list(filter(None, sessions)))


def _check_period(query: Filter) -> None:
    if query.until < query.since:
        raise bad_request("?until= is before ?since=. Both are times in epoch milliseconds.")


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise bad_request(f"?tz= names no time zone: {name!r}. Give one like Europe/Paris.") from None


ENDPOINTS = [
    Endpoint("/api/insights", get_insights, Insights, InsightsQuery),
    Endpoint("/api/insights/calls", list_insight_calls, InsightCalls, CallsFilter),
]

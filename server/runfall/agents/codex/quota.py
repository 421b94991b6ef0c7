"""Reads the `rate_limits` that come with each count of tokens."""

from typing import Any

from runfall.agents.fields import Json, as_count, as_dict
from runfall.model import Quota

_LATEST_SECOND = 2**40


def quota_in(limits: Json, ts: int) -> list[Quota]:
    """The account's general limits. A single model's limits are left out, or the two would alternate."""
    if limits.get("limit_id") not in (None, "codex"):
        return []
    windows = (_window(as_dict(limits.get(name)), ts) for name in ("primary", "secondary"))
    return [window for window in windows if window]


def _window(window: Json, ts: int) -> Quota | None:
    used: Any = window.get("used_percent")
    minutes = as_count(window.get("window_minutes"))
    if not (minutes and isinstance(used, int | float) and 0 <= used < 1000):
        return None
    second = as_count(window.get("resets_at"))
    if not second and (left := as_count(window.get("resets_in_seconds"))):  # as older releases write it
        second = ts // 1000 + left
    resets_ts = second * 1000 if 0 < second < _LATEST_SECOND else None
    return Quota(window_minutes=minutes, used_percent=float(used), resets_ts=resets_ts)

"""The options that the timeline and the ingester go by."""

from dataclasses import dataclass

MINUTE_MS = 60_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """When work counts as stale or stuck, how long sessions are kept, and the name of this machine."""

    stale_after_ms: int = 120 * MINUTE_MS
    stuck_after_ms: int = 5 * MINUTE_MS
    first_look_ms: int = 0  # how long the probe may take to report on a call that is new to it
    keep_days: float | None = None  # sessions are pruned after this long without activity
    host: str | None = None  # only where several machines share a dashboard
    homes_named: bool = False  # the command line names the homes, so each is expected to exist

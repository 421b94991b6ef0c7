from dataclasses import dataclass

MINUTE_MS = 60_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The patience of the timeline."""

    stale_after_ms: int = 120 * MINUTE_MS
    stuck_after_ms: int = 5 * MINUTE_MS

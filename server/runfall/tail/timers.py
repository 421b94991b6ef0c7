"""When something that recurs is due. Both kinds are due at once if the clock was set back."""


def is_due(last_ts: int, interval_ms: float, now: int) -> bool:
    return not last_ts <= now < last_ts + interval_ms


def next_beat(interval_ms: int, now: int) -> int:
    """Beats fall on multiples of their interval, so that many timers share one wake-up."""
    return (now // interval_ms + 1) * interval_ms


def has_beaten(last_ts: int, interval_ms: int, now: int) -> bool:
    return last_ts // interval_ms != now // interval_ms

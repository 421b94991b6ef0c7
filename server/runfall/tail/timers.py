"""Tells when periodic work is due. It is due at once if the clock was set back."""

IDLE_MS = 1000  # what is polled while nothing happens is polled at the multiples of this, in one wake-up


def is_due(last_ts: int, interval_ms: float, now: int) -> bool:
    return not last_ts <= now < last_ts + interval_ms


def next_tick(interval_ms: int, now: int) -> int:
    """The next multiple of the interval, so that many timers share one wake-up."""
    return (now // interval_ms + 1) * interval_ms


def has_ticked(last_ts: int, interval_ms: int, now: int) -> bool:
    return last_ts // interval_ms != now // interval_ms

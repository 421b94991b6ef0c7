from bisect import bisect_left, insort
from typing import Any, TypeVar

T = TypeVar("T", bound=Any)

FOREVER = 2**62  # as a time or a place, later than any


def toggle(values: list[T], value: T, present: bool) -> None:
    """Add `value` to a sorted list, or take it out."""
    if present:
        insort(values, value)
    else:
        remove(values, value)


def remove(values: list[T], value: T) -> None:
    del values[bisect_left(values, value)]


def tail(values: list[T], start: int) -> list[T]:
    """Those of a sorted list of tuples whose first member is `start` or more."""
    return values[bisect_left(values, (start,)) :]


def first_from(times: list[int], ts: int) -> int:
    """The first of sorted `times` that is `ts` or later, or else `FOREVER`."""
    position = bisect_left(times, ts)
    return times[position] if position < len(times) else FOREVER

"""Keeps a decoder's state small, as it is saved with every checkpoint."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def remember(recent: dict[K, V], key: K, value: V, limit: int) -> None:
    """Sets `recent[key]`, and drops the oldest entry if there are then more than `limit`."""
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]

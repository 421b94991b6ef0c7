"""Subscriptions. A subscriber is a filter and a cursor, and is sent the rows past that cursor."""

from runfall.feed.frames import Frame
from runfall.feed.subscriptions import Feed

__all__ = ["Feed", "Frame"]

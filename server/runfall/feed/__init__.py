"""Subscriptions. A subscriber is a filter and a cursor, and is sent the rows past that cursor."""

from runfall.feed.cursor import Cursor
from runfall.feed.frames import Frame, Subscription
from runfall.feed.subscriptions import Feed

__all__ = ["Cursor", "Feed", "Frame", "Subscription"]

"""Folds events into items, and derives the public rows from them. Start at `fold.py`."""

from runfall.timeline.changes import Changes
from runfall.timeline.fold import Timeline

__all__ = ["Changes", "Timeline"]

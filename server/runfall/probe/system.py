"""Chooses the module for what differs between operating systems. Both have the same functions."""

import sys

if sys.platform == "linux":
    from runfall.probe import linux as system
else:
    from runfall.probe import portable as system

__all__ = ["system"]

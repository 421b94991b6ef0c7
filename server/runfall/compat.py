"""What differs between the supported versions of Python and SQLite, and between systems."""

import sqlite3
import sys
from pathlib import PurePath

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["MATERIALIZED", "release_free_memory", "sqlite_uri", "zstd"]

# The hint that a common table expression is computed once. SQLite 3.34, which RHEL 9 has, lacks it.
MATERIALIZED = "MATERIALIZED" if sqlite3.sqlite_version_info >= (3, 35) else ""


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so a path on a Windows share is spelled file:////host/share."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def release_free_memory() -> None:
    """glibc keeps what a thread has freed until it is told to give it back. Others lack the call."""
    if sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)

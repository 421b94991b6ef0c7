"""Runs the functions that an agent hands to the core, so that a fault in one costs only its own answer."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

log = logging.getLogger(__name__)


@contextmanager
def guarded(function_name: str) -> Iterator[None]:
    """Swallows an exception of the block, and logs each kind once."""
    try:
        yield
    except Exception as error:
        _warn_once(function_name, type(error).__name__)


@lru_cache(maxsize=512)
def _warn_once(function_name: str, error: str) -> None:
    log.warning("%s raised %s. Report it to the agent's author.", function_name, error)

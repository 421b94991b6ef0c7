"""What one call changed in each file: by the agent's own patch, or else by the call's input."""

from collections.abc import Iterator
from typing import NamedTuple

from runfall import patches
from runfall.model import FullCall
from runfall.render.sections import changes_of
from runfall.render.tree import Body
from runfall.source import Agent

_MOST_COMPARED = 4_000_000  # pairs of lines; a comparison can take time in proportion to them


class Edit(NamedTuple):
    path: str  # as the agent wrote it
    added: int
    removed: int
    body: Body


def edits_of(call: FullCall, patch: str | None, agent: Agent | None) -> list[Edit]:
    path, bodies = changes_of(call, agent)
    recorded = list(_patched(patch, path)) if patch else []
    edits = recorded or (edit for body in bodies for edit in _edits(body, path))
    named = [edit for edit in edits if edit.path]
    return named if named or not path else [Edit(path, 0, 0, Body("text", "No diff was recorded."))]


def _edits(body: Body, path: str) -> Iterator[Edit]:
    if body.style == "patch":
        yield from _patched(body.text, path)
    else:
        old, new = patches.lines_of(body.before), patches.lines_of(body.text)
        kept = _common_lines(old, new)
        yield Edit(path, len(new) - kept, len(old) - kept, Body("edit", body.text, path, body.before))


def _patched(patch: str, path: str) -> Iterator[Edit]:
    """The input's `path` names a lone file, as agents shorten the name in a patch in many ways."""
    files = patches.parse(patch)
    for file in files:
        name = path if path and len(files) == 1 else file.path
        yield Edit(name, file.count("added"), file.count("removed"), Body("patch", file.text, name))


def _common_lines(old: list[str], new: list[str]) -> int:
    from difflib import SequenceMatcher  # slow to import

    if len(old) * len(new) > _MOST_COMPARED:
        return round(SequenceMatcher(None, old, new).quick_ratio() * (len(old) + len(new)) / 2)
    return sum(block.size for block in SequenceMatcher(None, old, new).get_matching_blocks())

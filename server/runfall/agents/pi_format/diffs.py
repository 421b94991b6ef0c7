"""Reads the patch in an edit's `details`."""

import re
from itertools import groupby
from typing import Any

from runfall.agents.fields import as_text, member

_NUMBERED = re.compile(r"([ +-]) *(\d{1,9}) (.*)")


def patch_in(details: Any) -> str | None:
    if not isinstance(details, dict) or "diff" not in details:
        return None
    return as_text(member(details, "patch")) or _unified(as_text(details["diff"])) or None


def _unified(listing: str) -> str:
    """Older releases give only a listing. An added line has its new number, and any other its old one."""
    lines: list[str] = []
    growth = 0
    for is_hunk, found in groupby(map(_NUMBERED.fullmatch, listing.split("\n")), bool):
        if not is_hunk:
            continue
        hunk = [match.groups() for match in found if match]
        old_start = int(hunk[0][1]) - (growth if hunk[0][0] == "+" else 0)
        old_count, new_count = (sum(sign != other for sign, _, _ in hunk) for other in "+-")
        lines.append(f"@@ -{old_start},{old_count} +{old_start + growth},{new_count} @@")
        lines += (sign + text for sign, _, text in hunk)
        growth += new_count - old_count
    return "\n".join(lines)

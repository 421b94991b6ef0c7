"""Turns a thread's running total of tokens, which is written again and again, into what each request used."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from runfall.agents.codex.quota import quota_in
from runfall.agents.codex.records import TokenInfo, Tokens, read
from runfall.agents.codex.thread import Thread
from runfall.agents.fields import Json, as_count, as_dict
from runfall.events import Event, SessionSeen, Spent
from runfall.model import Quota


class Usage(Struct, kw_only=True, omit_defaults=True):
    continues: bool = False  # the total may go on from that of another file
    total: Tokens | None = None
    quota: list[Quota] = []

    def inherit(self, payload: Any) -> None:
        """Takes the total from a line that was copied from the parent, so that it does not count again."""
        match payload:
            case {"type": "token_count", "info": dict(info)}:
                self.total = read(info, TokenInfo).total_token_usage

    def counted(
        self, thread: Thread, payload: Json, ts: int, answered: bool, migrated: bool
    ) -> Iterator[Event]:
        """Decodes a `token_count`. `answered` says whether the model has replied in this turn."""
        if (quota := quota_in(as_dict(payload.get("rate_limits")), ts)) and quota != self.quota:
            self.quota = quota
            yield SessionSeen(session=thread.session, quota=quota, place=thread.places.next_fact())
        if payload.get("info") is None:
            return
        info = read(payload["info"], TokenInfo)
        yield from thread.use_window(as_count(info.model_context_window))
        if info.total_token_usage == self.total:
            return
        before, self.total = self.total, info.total_token_usage
        if before is None and self.continues:
            used = info.last_token_usage if answered else None
        else:
            used = _growth(before or Tokens(), info)
        # A migration drops undone turns, and their tokens then show as a jump at the start of the next one.
        if used is None or (migrated and not answered and used != info.last_token_usage):
            return
        yield Spent(
            **thread.at(thread.next_key("usage"), ts),
            input_tokens=max(used.input_tokens - used.cached_input_tokens - used.cache_write_input_tokens, 0),
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cached_input_tokens,
            cache_write_tokens=used.cache_write_input_tokens,
            model=thread.model or None,
            context_tokens=(info.last_token_usage or used).input_tokens,
        )


def _growth(before: Tokens, now: TokenInfo) -> Tokens:
    """The tokens used since `before`. A total that shrank, or equals its last request, was reset to zero."""
    total = now.total_token_usage
    differences = [new - old for new, old in zip(astuple(total), astuple(before), strict=True)]
    return total if total == now.last_token_usage or min(differences) < 0 else Tokens(*differences)

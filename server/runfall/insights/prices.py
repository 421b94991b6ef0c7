"""Estimates cost from the list prices that come with `genai-prices`. It makes no request."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import NamedTuple

from runfall.clock import wall_clock

TIERS = (128_000, 200_000, 272_000)  # providers charge more for a request whose prompt is longer than these


class Tokens(NamedTuple):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int

    @property
    def prompt(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


def is_installed() -> bool:
    return find_spec("genai_prices") is not None


def fewest_small_requests(tokens: Tokens) -> int:
    """How many requests to assume, where that is unknown, so that the lowest tier applies."""
    return tokens.prompt // TIERS[0] + 1


def estimate(model: str, tokens: Tokens, requests: int, ts: int) -> float | None:
    """The cost in dollars of some requests in one tier, at the prices of the time `ts`."""
    if not is_installed():
        return None
    from genai_prices import Usage, calc_price  # slow to load, so it waits until it is needed

    mean = Tokens(*(round(count / requests) for count in tokens))
    usage = Usage(**{**mean._asdict(), "input_tokens": mean.prompt})  # its input includes the cache
    when = datetime.fromtimestamp(min(ts, wall_clock()) / 1000, UTC)
    for name in (model, model.rpartition("/")[2]):  # some agents put the provider first
        with suppress(LookupError):
            return float(calc_price(usage, name, genai_request_timestamp=when).total_price) * requests
    return None

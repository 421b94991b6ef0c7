"""Masks the secrets in all that is read for one file, and counts them."""

import dataclasses
import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec

from runfall.masking import MASK, mask_secrets
from runfall.text import without_escapes

MAY_BE_CUT_CHARS = 100  # no preview is shorter
# A secret of this shape is safe to replace wherever it stands. One like "admin" is not.
_UNMISTAKABLE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w+/=@!#%-]{8,}", re.ASCII)


class Masker:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._repeats: list[str] = []
        self._text = lru_cache(1000)(self._mask_text)

    @property
    def count(self) -> int:
        """How many different secrets were masked. One that a preview cut short does not count again."""
        found = sorted({secret.removesuffix("…") for secret in self._secrets if MASK not in secret})
        return sum(not longer.startswith(secret) for secret, longer in pairwise([*found, ""]) if secret)

    def mask(self, value: Any) -> Any:
        """Returns a copy with every string masked. It refuses a type that it cannot look into."""
        match value:
            case str():
                return self._text(value)
            case None | int() | float():
                return value
            case dict():
                return {key: self.mask(item) for key, item in value.items()}
            case tuple() if hasattr(value, "_fields"):
                return type(value)(*map(self.mask, value))
            case list() | tuple():
                return type(value)(map(self.mask, value))
            case msgspec.Struct():
                return type(value)(**self.mask(msgspec.structs.asdict(value)))
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return type(value)(**self.mask(fields))

    def learn_repeats(self, encoded: bytes) -> bool:
        """Finds known secrets that are still in `encoded`, for `mask` to replace. Returns whether any is."""
        known = filter(_UNMISTAKABLE.fullmatch, self._secrets)
        self._repeats = sorted((each for each in known if each.encode() in encoded), key=len, reverse=True)
        self._text.cache_clear()
        return bool(self._repeats)

    def _mask_text(self, text: str) -> str:
        # A colour may stand between a secret and its name, so a text with a secret loses its colours.
        plain = without_escapes(text)
        # The patterns know the start of a secret by the ellipsis after it, which a preview lacks.
        end = "…" if len(plain) >= MAY_BE_CUT_CHARS and not plain.endswith("…") else ""
        masked = mask_secrets(plain + end, self._secrets).removesuffix(end)
        for secret in self._repeats:
            masked = masked.replace(secret, MASK)
        if masked != plain:
            return masked
        return text if plain == text else mask_secrets(text, self._secrets)  # a link's escape holds a URL

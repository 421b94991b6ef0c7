"""Finds a phrase as it reads on the page: in any case, and across line breaks, Markdown marks and colours."""

import re
import unicodedata
from itertools import pairwise

from runfall.text import ESCAPE

_SAME_LETTER = ("σςΣ", "iIİı")  # noqa: RUF001
_TURKISH_I = ("İ", "ı")  # noqa: RUF001
_ESCAPE_BYTES = re.compile(ESCAPE.pattern.encode())
_CLUES_USED = 6

# Each repeat is bounded or possessive, so that a match takes linear time.
_MARK_CHARS = "`*_~[]>"
_MARK = r"`|\*\*|~~|\]\([^\s)]{1,300}\)"  # code, bold, struck text, and a link's address
_BETWEEN_WORDS = rf"(?:{_MARK}){{0,4}}+"
_BEFORE_SPACE = rf"(?:{_MARK}|[*_]){{0,6}}+"
_AFTER_SPACE = r"(?:(?<=\n)>\s*+)?+[`*_~\[]{0,6}+"


class Phrase:
    def __init__(self, text: str) -> None:
        composed = unicodedata.normalize("NFC", text)
        forms = sorted({text, composed, unicodedata.normalize("NFD", text)})
        self._pattern = re.compile("|".join(map(_pattern, forms)))
        self._clues = _clues(composed)

    def find(self, text: str) -> re.Match[str] | None:
        """`text` must be without terminal escapes."""
        return self._pattern.search(text)

    def may_be_in(self, content: bytes) -> bool:
        """Rules out most UTF-8, plain or JSON, many times faster than decoding it for `find`."""
        if b"\x1b" in content:
            content = _ESCAPE_BYTES.sub(b"", content)
        if b"\xc4" in content:  # the first byte of both letters
            for letter in _TURKISH_I:
                content = content.replace(letter.encode(), b"i")
        content = content.lower()
        for spellings in self._clues:
            for spelling in spellings:
                if spelling in content:
                    break
            else:
                return False
        return True


def _pattern(text: str) -> str:
    text = " ".join(text.split())
    parts = [f"[{re.escape(_cases(text[0]))}]"]
    for before, char in pairwise(text):
        if char == " ":
            parts.append(rf"{_BEFORE_SPACE}\s++")
            continue
        if char not in _MARK_CHARS and not (before.isalnum() and char.isalnum()):
            parts.append(_AFTER_SPACE if before == " " else _BETWEEN_WORDS)
        parts.append(f"[{re.escape(_cases(char))}]")
    return "".join(parts)


def _clues(text: str) -> list[list[bytes]]:
    """Returns what every match contains, each in all its spellings: ASCII words, and other letters."""
    for letter in _TURKISH_I:
        text = text.replace(letter, "i")
    words = sorted(set(re.findall(rb"[a-z0-9]+", text.encode().lower())), key=len, reverse=True)
    letters = (char for char in text if not char.isascii() and char.isalnum())
    undecomposed = dict.fromkeys(char for char in letters if unicodedata.is_normalized("NFD", char))
    clues = [[word] for word in words] + [[case.encode().lower() for case in _cases(c)] for c in undecomposed]
    return clues[:_CLUES_USED]


def _cases(char: str) -> str:
    cases = {char, char.lower(), char.upper(), char.title(), char.casefold()}
    cases.update(*(letters for letters in _SAME_LETTER if char in letters))
    return "".join(sorted(case for case in cases if len(case) == 1))

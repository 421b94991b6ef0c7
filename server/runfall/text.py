"""Untrusted text on its way to a terminal or a notification."""

_JOINERS = "\u200c\u200d"  # they only shape their neighbours, as in Persian and in emoji


def printable_line(text: str) -> str:
    """Escapes, line breaks and marks that reorder text would let a transcript write what it likes there."""
    return "".join(map(_printable, text))


def _printable(char: str) -> str:
    if char.isprintable() or char in _JOINERS:
        return char
    return " " if char.isspace() else "\ufffd"

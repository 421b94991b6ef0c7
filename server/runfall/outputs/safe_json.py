"""JSON that is safe to print to a terminal."""

import re

import msgspec

# JSON escapes only the C0 controls. A terminal also obeys the C1 controls and the marks that reorder text.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def encode(value: object) -> bytes:
    encoded = msgspec.json.encode(value)
    if encoded.isascii() and b"\x7f" not in encoded:
        return encoded
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode(errors="replace")).encode()

"""Turns a message's content into text. An image or another binary becomes a line that describes it."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.json import encode

from runfall.agents.fields import as_text, attachment_line, member

_DATA_URL = re.compile(r"data:(?P<media_type>[\w.+/-]+);base64,")
# Agents join the words of a tag with - or _. A tag without either is more likely pasted HTML.
_OPENING_TAG = re.compile(r"\s*<([A-Za-z]\w*[-_][\w-]+)[\s>]")
_TAG_SEARCH_CHARS = 200


def block_text(block: Any) -> str:
    """Reads the blocks of Anthropic, OpenAI and MCP. Any other is shown as JSON, so that nothing is lost."""
    match block:
        case str():
            return block
        case {"type": "text"}:
            return as_text(block.get("text"))
        case {"type": "image" | "document" as kind, "source": source}:
            return attachment_line(kind, member(source, "media_type"), member(source, "data"))
        case {"image_url": str(url)}:
            if inline := _DATA_URL.match(url):
                return attachment_line("image", inline["media_type"], url[inline.end() :])
            return f"[image: {url}]"
        case {"mimeType": str(media_type), "data": str(data)}:
            return attachment_line(media_type.partition("/")[0], media_type, data)
    return encode(block).decode()


def content_text(
    content: Any, read_block: Callable[[Any], str | None] = block_text, separator: str = "\n"
) -> str:
    """The text of `content`, which is a string, one block or a list of blocks. Empty blocks are left out."""
    if content is None or isinstance(content, str):
        return content or ""
    blocks = content if isinstance(content, list) else [content]
    return separator.join(filter(None, map(read_block, blocks)))


def block_types(content: Any) -> list[str]:
    """The `type` of each block of `content` that has one."""
    blocks = content if isinstance(content, list) else [content]
    return [kind for block in blocks if (kind := as_text(member(block, "type")))]


def leading_tag(text: str) -> str | None:
    """The name of the tag that opens at the start of `text`, if it also closes."""
    opening = _OPENING_TAG.match(text, 0, _TAG_SEARCH_CHARS)
    return opening[1] if opening and f"</{opening[1]}>" in text else None

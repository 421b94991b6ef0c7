"""Text as it was typed. Only its addresses and attachments become elements."""

import re

from runfall.render.tree import Element, Node, with_placeholders

# A bracket belongs to an address only as one of a pair, so "(see https://a.b/c_(d))" keeps just one ")".
_ADDRESS = re.compile(
    r"""(https?://(?:[^\s<>"'`()\[\]]|\([^\s<>"'`()]*\)|\[[^\s<>"'`\[\]]*\])+(?<![.,;:!?]))"""
)


def render(text: str) -> list[Node]:
    return [Element("typed", with_links(text))]


def with_links(text: str) -> list[Node]:
    nodes: list[Node] = []
    for nth, piece in enumerate(_ADDRESS.split(text)):
        nodes += [Element("a", [piece], piece)] if nth % 2 else with_placeholders(piece)
    return nodes

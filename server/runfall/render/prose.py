"""Text as it was typed. Only its addresses and attachments become elements."""

import re

from runfall.render.tree import Element, Node, with_placeholders

# White space, quotes of any language, an ellipsis, and the punctuation of scripts that use no spaces.
_ENDS = r"""\s<>"'`«»\u2018-\u201f…\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"""
# A bracket belongs to an address only as one of a pair, so "(see https://a.b/c_(d))" keeps just one ")".
_ADDRESS = re.compile(rf"(https?://(?:[^{_ENDS}()\[\]]|\([^{_ENDS}()]*\)|\[[^{_ENDS}\[\]]*\])+(?<![.,;:!?]))")


def render(text: str) -> list[Node]:
    return [Element("typed", with_links(text))]


def with_links(text: str) -> list[Node]:
    nodes: list[Node] = []
    for nth, piece in enumerate(_ADDRESS.split(text)):
        nodes += [Element("a", [piece], piece)] if nth % 2 else with_placeholders(piece)
    return nodes

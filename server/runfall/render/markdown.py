"""Markdown, parsed by markdown-it-py. HTML stays text, and an image is only ever a link to it."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

from runfall.render import code, prose
from runfall.render.tree import Element, Node

_PARSER = MarkdownIt("js-default", {"maxNesting": 20})
_SAFE_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_CHECKBOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def render(text: str) -> list[Node]:
    tokens = _PARSER.parse(text)
    if any(token.level >= _PARSER.options["maxNesting"] - 1 for token in tokens):
        raise RecursionError("the parser drops what is nested this deep")
    return _tree(tokens)


def _tree(tokens: list[Token]) -> list[Node]:
    opened = [Element("", [])]
    for token in tokens:
        if token.hidden:  # the paragraph around an item of a tight list
            continue
        if token.nesting > 0:
            element = _opening(token)
            opened[-1].children.append(element)
            opened.append(element)
        elif token.nesting < 0:
            opened.pop()
        else:
            opened[-1].children += _leaf(token, opened[-1])
    return opened[0].children


def _opening(token: Token) -> Element:
    if token.tag == "a":
        return _link(str(token.attrs["href"]), [])
    value = token.attrs.get("start", str(token.attrs.get("style", "")).removeprefix("text-align:"))
    return Element(token.tag, [], str(value))


def _leaf(token: Token, parent: Element) -> list[Node]:
    match token.type:
        case "inline":
            nodes = _tree(token.children or [])
            return _with_checkbox(nodes) if parent.kind == "li" else nodes
        case "fence" | "code_block":
            return code.render(token.content, next(iter(token.info.split()), ""))
        case "code_inline":
            return [Element("code", [token.content])]
        case "image":
            return [_link(str(token.attrs["src"]), [f"Image: {token.content}" if token.content else "Image"])]
        case "softbreak" | "hardbreak" | "hr":
            return [Element(token.tag, [])]
        case _:
            return [token.content] if parent.kind == "a" else prose.with_links(token.content)


def _link(address: str, children: list[Node]) -> Element:
    """Agents often link to a file's path. A browser cannot follow that, so it becomes a `reference`."""
    return Element("a" if _SAFE_ADDRESS.match(address) else "reference", children, address)


def _with_checkbox(nodes: list[Node]) -> list[Node]:
    if nodes and isinstance(first := nodes[0], str) and first[:4] in _CHECKBOXES:
        return [_CHECKBOXES[first[:4]] + first[4:], *nodes[1:]]
    return nodes

"""Source code, highlighted by Pygments."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

from runfall.render.tree import Element, Node, Span, joined, lines_of

_STYLES = {
    Token.Comment: "comment",
    Token.Comment.Preproc: "keyword",
    Token.Generic.Deleted: "red",
    Token.Generic.Heading: "bold",
    Token.Generic.Inserted: "green",
    Token.Generic.Prompt: "comment",
    Token.Generic.Subheading: "function",
    Token.Keyword: "keyword",
    Token.Keyword.Constant: "number",
    Token.Keyword.Type: "type",
    Token.Name.Attribute: "type",
    Token.Name.Builtin: "type",
    Token.Name.Class: "type",
    Token.Name.Decorator: "function",
    Token.Name.Function: "function",
    Token.Name.Tag: "function",
    Token.Number: "number",
    Token.Operator.Word: "keyword",
    Token.String: "string",
}
# How tools that read files number their lines: "  12→", "12<tab>", "12: " and "00012| ".
_NUMBERED = re.compile(r" *(\d{1,9})(?:→|\t|[:|] |[:|]$)(.*)")
_WRAPPER = re.compile(r"</?(?:file|content)>|<(path|type)>.*</\1>")


def render(text: str, name: str) -> list[Node]:
    """Highlights code. `name` is a language or a file name. An unknown language is left plain."""
    return [Element("pre", joined(_spans(text.removesuffix("\n"), name)))]


def render_listing(text: str, name: str) -> list[Node]:
    """Highlights the numbered lines that a tool read from the file `name`. Later text becomes a remark."""
    rows = text.replace("\r\n", "\n").split("\n")
    start = next((nth for nth, row in enumerate(rows) if row and not _WRAPPER.fullmatch(row)), 0)
    numbered = list(_consecutive_lines(rows[start:]))
    if not numbered:
        return render(text, name)
    lines = highlighted_lines([content for _, content in numbered], name)
    listing = Element(
        "listing", [Element("line", line, str(n)) for (n, _), line in zip(numbered, lines, strict=True)]
    )
    remarks = "\n".join(row for row in rows[start + len(numbered) :] if not _WRAPPER.fullmatch(row)).strip()
    return [listing, Element("remark", [remarks])] if remarks else [listing]


def highlighted_lines(lines: list[str], name: str) -> list[list[Node]]:
    """Highlights `lines` as one text, and returns a list of nodes for each line."""
    return lines_of(_spans("\n".join(lines), name))[: len(lines)]


def _consecutive_lines(rows: list[str]) -> Iterator[tuple[int, str]]:
    expected = None
    for row in rows:
        match = _NUMBERED.fullmatch(row)
        if not match or expected not in (None, int(match[1])):
            return
        yield int(match[1]), match[2]
        expected = int(match[1]) + 1


def _spans(text: str, name: str) -> list[Span]:
    lexer = _lexer(re.split(r"[/\\]", name)[-1])
    if lexer is None:
        return [("", text)]
    # Lexers expect a final newline. A few drop or add text, and then the code is left plain.
    spans = [(_style(token), piece) for _, token, piece in lexer.get_tokens_unprocessed(text + "\n") if piece]
    if "".join(piece for _, piece in spans) != text + "\n":
        return [("", text)]
    return [*spans[:-1], (spans[-1][0], spans[-1][1][:-1])]


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    if not name:
        return None
    try:
        found = find_lexer_class_by_name(name)
    except ClassNotFound:
        by_file = find_lexer_class_for_filename(name)
        return by_file() if by_file else None
    return found()


@cache
def _style(token: _TokenType) -> str:
    return _STYLES.get(token) or (_style(token.parent) if token.parent is not None else "")

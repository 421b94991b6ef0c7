"""Source code, highlighted by Pygments."""

import re
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

from runfall.render import listing
from runfall.render.tree import Element, Node, Span, joined, split_lines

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


def render(text: str, name: str) -> list[Node]:
    """Highlights code. `name` is a language or a file name. An unknown language is left plain."""
    return [Element("pre", joined(_spans(text.removesuffix("\n"), name)))]


def render_listing(text: str, name: str) -> list[Node]:
    """Highlights the lines that a tool read from the file `name`. The tool's own words become a remark."""
    read = listing.parse(text)
    remark: list[Node] = [Element("remark", [read.remark])] if read.remark else []
    if read.first_number is None:
        return (render("\n".join(read.lines), name) if any(read.lines) else []) + remark
    numbered = enumerate(highlighted_lines(read.lines, name), read.first_number)
    digits = len(str(read.first_number + len(read.lines) - 1))
    lines = Element("listing", [Element("line", line, str(n)) for n, line in numbered], str(digits))
    return [lines, *remark]


def highlighted_lines(lines: list[str], name: str) -> list[list[Node]]:
    """Highlights `lines` as one text, and returns a list of nodes for each line."""
    return split_lines(_spans("\n".join(lines), name))[: len(lines)]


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

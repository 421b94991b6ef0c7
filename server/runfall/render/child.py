"""The child process that renders. It reads one body per line, and writes its tree or `null` as a line.

A thread would not do. A regular expression that backtracks holds the interpreter's lock, so it would stall
every live update, and no one could stop it.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from runfall.render import checklist, code, diff, markdown, prose, readable_json, terminal
from runfall.render.tree import Body, Node
from runfall.text import without_escapes

CPU_SECONDS = 0.75


class _TooSlow(BaseException):
    """Not an `Exception`, which a library might swallow."""


def tree_of(body: Body) -> list[Node]:
    match body.style:
        case "markdown":
            return markdown.render(without_escapes(body.text))
        case "text":
            return prose.render(without_escapes(body.text))
        case "checklist":
            return checklist.render(body.text)
        case "code":
            return code.render(body.text, body.name)
        case "listing":
            return code.render_listing(body.text, body.name)
        case "terminal":
            return terminal.render(body.text)
        case "edit":
            return diff.render_edit(body.before, body.text, body.name)
        case "patch":
            return diff.render_patch(body.text, body.name)
        case "json":
            return readable_json.render(body.text)


def _answer(request: bytes) -> bytes:
    try:
        with _cpu_limit():
            return msgspec.json.encode(tree_of(msgspec.json.decode(request, type=Body)))
    except (_TooSlow, Exception):  # a hostile text can break a lexer; the page then shows it plain
        return b"null"


@contextmanager
def _cpu_limit() -> Iterator[None]:
    if sys.platform == "win32":  # Windows has no CPU timer, so the server ends a process that takes too long
        yield
        return
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _give_up(*_: object) -> None:
    raise _TooSlow


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the server exits, and that closes our input
    for request in sys.stdin.buffer:
        sys.stdout.buffer.write(_answer(request) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()

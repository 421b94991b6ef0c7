"""Tool calls that several stories share, and ANSI colours for their output."""

from runfall.demo.script import Call
from runfall.demo.writers.transcript import Edit, Native, Read, Shell, Write


def red(text: str) -> str:
    return f"\x1b[31m{text}\x1b[0m"


def green(text: str) -> str:
    return f"\x1b[32m{text}\x1b[0m"


def bold(text: str) -> str:
    return f"\x1b[1m{text}\x1b[0m"


def read(path: str, content: str) -> Call:
    return Call(Read(path), content, seconds=0.02 + len(content) / 9000)


def edit(path: str, old: str, new: str) -> Call:
    return Call(Edit(path, old, new), f"Updated {path}.", seconds=0.08 + len(new) / 4000)


def write(path: str, content: str) -> Call:
    return Call(Write(path, content), f"Created {path}.", seconds=0.05 + len(content) / 4000)


def slow(command: str) -> Native:
    """A command for the role "pair". Time past a command's timeout would be taken for a wait."""
    return Native("Bash", {"command": command, "timeout": 900_000})


def lint(seconds: float = 0.4) -> Call:
    return Call(Shell("ruff check ."), green("All checks passed!"), seconds)


def passing_tests(count: int, seconds: float, target: str = "tests/") -> Call:
    dots = "\n".join("." * min(72, count - done) for done in range(0, count, 72))
    summary = bold(green(f"{count} passed in {seconds - 0.4:.2f}s"))
    return Call(Shell(f"pytest -q {target}"), f"{green(dots)}\n{summary}", seconds)


def failing_tests(test: str, error: str, seconds: float, target: str = "tests/") -> Call:
    lines = [
        green("." * 11) + red("F") + green("." * 6),
        " FAILURES ".center(44, "="),
        bold(red(f" {test} ".center(44, "_"))),
        red(f"E {error}"),
        f"{bold(red('1 failed'))}, {green('17 passed')} in {seconds - 0.4:.2f}s",
    ]
    return Call(Shell(f"pytest -q {target}"), "\n".join(lines), seconds, exit_code=1)

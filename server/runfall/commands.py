"""Names a shell command by its program and subcommand, so that its runs can be counted together."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

MAX_CHARS = 2_000  # the program is named long before this
NAME_CHARS = 80

# A separator, a redirection or a word with its quotes and substitutions. shlex is ten times slower, and
# rejects cut text.
_WORD = r"""(?:\$\([^)]*\)|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>])+"""
_TOKEN = re.compile(
    r"(?P<separator>&&|\|\||[;|\n()]|&(?!>))|#[^\n]*|\\\n"
    rf"|[\d&]?[<>]+&?[ \t]*(?:{_WORD})?|(?P<word>{_WORD})"
)
_ASSIGNMENT = re.compile(r"\w+=")
_AMOUNT = re.compile(r"\d[\d.]*[smhd]?")  # as in `timeout 5m` or `make -j 4`
_SUBCOMMAND = re.compile(r"[a-z][\w:.-]*")
_PYTHON = re.compile(r"python[\d.]*")
_INLINE_SCRIPT = re.compile(r"(?:\S*/)?(?:ba|da|z)?sh -[a-z]*c")

_SETUP = frozenset(("cd", "pushd", "popd", "source", ".", "export", "unset", "set", "ulimit", "umask", "nvm"))
_KEYWORDS = frozenset(("if", "then", "elif", "else", "while", "until", "do"))  # a command follows each
_CONTROL = frozenset(("for", "done", "fi", "}", "[", "[[", "test", "read", "true", ":", "exit", "break"))
_WRAPPERS = _KEYWORDS | frozenset(
    ("{", "!", "sudo", "env", "time", "timeout", "nohup", "nice", "exec", "command", "stdbuf")
)
_WRAPPER_OPTIONS_WITH_VALUE = frozenset(("-C", "-f", "-g", "-s", "-u", "--signal", "--user"))
_WITH_SUBCOMMANDS = frozenset(
    (
        *("npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "turbo", "nx", "ng", "next", "vite"),
        *("pip", "pip3", "pipx", "uv", "uvx", "poetry", "pdm", "hatch", "conda", "ruff"),
        *("cargo", "rustup", "go", "dotnet", "mvn", "mvnw", "gradle", "gradlew", "swift", "flutter", "dart"),
        *("bundle", "gem", "rails", "rake", "composer", "mix", "make", "just", "task", "bazel", "nix", "zig"),
        *("git", "gh", "glab", "hg", "jj", "docker", "docker-compose", "podman", "kubectl", "helm"),
        *("terraform", "aws", "gcloud", "az", "apt", "apt-get", "dnf", "brew", "systemctl"),
    )
)
_RUNNERS = frozenset(("npm", "pnpm", "yarn", "bun", "uv", "poetry", "pdm", "hatch", "bundle"))
_QUICK = frozenset(("git add", "git status"))
_HIDES_COMMANDS = re.compile(r"[|`]|[$<]\(")
_OPTIONS_WITH_VALUE = frozenset(
    (
        *("-C", "-c", "-f", "-u", "-n", "--prefix", "--filter", "--cwd", "--namespace", "--context"),
        *("--workspace", "--project", "--directory", "--git-dir", "--work-tree", "--kubeconfig", "--profile"),
        "--with",
    )
)


class Command(NamedTuple):
    name: str  # such as "npm test"
    is_alone: bool  # nothing else runs before or after it, apart from setup and pipes
    is_quick: bool = False  # all of it is as quick as a local read or edit


@lru_cache(maxsize=256)
def parse(line: str) -> Command | None:
    """`cd api && CI=1 npm test -- cart | tail` is `npm test`."""
    pipelines = list(_pipelines(line[:MAX_CHARS]))
    work = [words for words in pipelines if words[0] not in _SETUP] or pipelines
    if not work:
        return None
    is_quick = all(_name(words) in _QUICK for words in work) and _is_fully_parsed(line)
    program = next((words for words in work if words[0] not in _CONTROL), work[0])
    return Command(_name(program)[:NAME_CHARS], len(work) == 1, is_quick)


def _is_fully_parsed(line: str) -> bool:
    return len(line) <= MAX_CHARS and not _HIDES_COMMANDS.search(line)


def _pipelines(line: str) -> Iterator[list[str]]:
    """The first command of each, also inside `bash -c`."""
    for words in filter(None, map(_without_prefixes, _first_commands(line))):
        if words[2:] and _INLINE_SCRIPT.fullmatch(f"{words[0]} {words[1]}"):
            yield from filter(None, map(_without_prefixes, _first_commands(words[2])))
        else:
            yield words


def _first_commands(line: str) -> Iterator[list[str]]:
    """The words of each pipeline's first command."""
    words: list[str] = []
    is_piped = False
    for separator, word in _TOKEN.findall(line):
        if word and not is_piped:
            words.append(word.strip("\"'"))
        elif separator == "|":
            is_piped = True
        elif separator:
            yield words
            words, is_piped = [], False
    yield words


def _without_prefixes(words: list[str]) -> list[str]:
    """Drops variables, and wrappers such as `sudo` and `timeout 60` with their options."""
    while words and (words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0])):
        if words[:2] == ["command", "-v"]:  # it only looks the program up
            break
        words = _without_options(words[1:], _WRAPPER_OPTIONS_WITH_VALUE)
    return words


def _without_options(words: list[str], with_value: frozenset[str]) -> list[str]:
    while words and (words[0].startswith(("-", "+")) or _AMOUNT.fullmatch(words[0])):
        words = words[2:] if words[0] in with_value else words[1:]
    return words


def _name(words: list[str]) -> str:
    program, arguments = words[0].rpartition("/")[2] or words[0], words[1:]
    if _PYTHON.fullmatch(program) and arguments[:1] == ["-m"] and arguments[1:]:
        return _name(arguments[1:])
    if program not in _WITH_SUBCOMMANDS:
        return program
    parts = [program]
    with_value = _OPTIONS_WITH_VALUE | {"-w"} if program == "npm" else _OPTIONS_WITH_VALUE
    while (arguments := _without_options(arguments, with_value)) and _SUBCOMMAND.fullmatch(arguments[0]):
        parts.append(arguments[0])
        if not (len(parts) == 2 and program in _RUNNERS and arguments[0] in ("run", "exec")):
            break
        arguments = arguments[1:]
    return " ".join(parts)

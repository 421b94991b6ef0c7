"""The manual names all that a user or a program can use, and nothing that is gone."""

import re
from pathlib import Path
from typing import get_args

import click
import pytest

from runfall import model
from runfall.api.app import ENDPOINTS
from runfall.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
MANUAL = "\n".join(PAGES.values())
API = PAGES[ROOT / "docs/api.md"]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def commands(group=main):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield from commands(command) if isinstance(command, click.Group) else [command]


def flags(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("--")}


def table_row(page, first_cell):
    """The row of a table that begins with this cell, or an empty string."""
    return next((line for line in page.splitlines() if line.startswith(f"| {first_cell} |")), "")


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", re.sub(r"(?s)```.*?```", "", page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_command_is_listed():
    listed = re.findall(r"^\| `runfall \[?(\w+)", PAGES[ROOT / "docs/commands.md"], re.MULTILINE)
    assert set(listed) == set(main.list_commands(click.Context(main)))


@pytest.mark.parametrize("command", list(commands()), ids=lambda command: command.name)
def test_every_option_is_documented(command):
    assert flags(command) - set(FLAG.findall(MANUAL)) == set()


def test_every_option_in_the_list_of_commands_exists():
    documented = set(FLAG.findall(PAGES[ROOT / "docs/commands.md"])) - {"--help", "--no-", "--force"}
    assert documented - set().union(*map(flags, commands())) == set()


def test_every_route_is_documented():
    def shape(path):
        return re.sub(r"\{.*?\}", "{}", path)

    documented = {shape(path) for path in re.findall(r"^\| `(/[^`?]*)` \|", API, re.MULTILINE)}
    assert documented == {shape(endpoint.path) for endpoint in ENDPOINTS} | {"/metrics"}


@pytest.mark.parametrize("kind", get_args(model.AlertKind))
def test_every_kind_of_alert_is_documented(kind):
    assert table_row(PAGES[ROOT / "docs/meaning.md"], f"`{kind}`")


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("session", model.Session),
        ("run", model.Run),
        ("call", model.FullCall),
        ("message", model.Message),
        ("alert", model.Alert),
    ],
)
def test_every_field_of_a_row_is_documented(name, row):
    documented = re.findall(r"`(\w+)`", table_row(API, name))
    assert set(row.__struct_fields__) - {"rev", *documented} == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[path]):
        target = (path.parent / file).resolve() if file else path
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            broken.append(f"{file}#{anchor}")
    assert broken == []

"""web/data/types.js describes what the server sends today, so `tsc` checks the page against the real API."""

import re
from typing import Literal

import msgspec

from tests import jsdoc


def test_the_generated_types_are_current():
    assert jsdoc.TYPES_JS.read_text() == jsdoc.module(jsdoc.api_types()), "Run scripts/generate-types."


def test_they_have_every_field_of_the_served_schema(served):
    typedefs = re.findall(r"@typedef {object} (\w+)(.*?)\*/", jsdoc.TYPES_JS.read_text(), re.DOTALL)
    fields = {name: re.findall(r"} \[?(\w+)]?\n", body) for name, body in typedefs}
    schemas = served.get("/api/schema.json")["$defs"]
    assert {"Session", "Run", "Call"} <= set(schemas)
    for name, schema in schemas.items():
        assert fields[name] == list(schema["properties"])


class Node(msgspec.Struct):
    states: list[Literal["a", "b"]]
    parent: "Node | None" = None
    span: tuple[int, float] = msgspec.field(default=(0, 0), name="range")
    counts: dict[str, int] = {}
    note: str | msgspec.UnsetType = msgspec.UNSET


def test_only_a_field_that_can_be_unset_is_optional():
    assert re.findall(r"@property (.*)", jsdoc.module([Node])) == [
        '{("a" | "b")[]} states',
        "{Node | null} parent",
        "{[number, number]} range",
        "{Partial<Record<string, number>>} counts",
        "{string} [note]",
    ]

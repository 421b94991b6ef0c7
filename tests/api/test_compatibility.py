"""Today's OpenAPI document is a superset of each release's: what a program was promised is still there."""

import copy
import json
import lzma
from pathlib import Path

import pytest

RELEASES = sorted((Path(__file__).parents[1] / "fixtures" / "openapi").glob("*.json.xz"))
PROSE = {"description", "summary", "title"}


def load(release):
    return json.loads(lzma.decompress(release.read_bytes()))


def promises(document):
    """Returns a set with each fact that the document states about a route, such as one field's type."""

    def facts(node, path):
        if isinstance(node, list):
            for item in node:
                is_parameter = path[-1] == "parameters"
                yield from facts(item, (*path, item["name"]) if is_parameter else path)
        elif not isinstance(node, dict):
            yield " ".join([*path, json.dumps(node)])
        elif "$ref" in node:  # by content, so that a schema may be renamed
            yield from facts(document["components"]["schemas"][node["$ref"].rpartition("/")[2]], path)
        else:
            yield " ".join(path)
            for name, child in node.items():
                if name not in PROSE or path[-1] == "properties":
                    yield from facts(child, (*path, name))

    return set(facts(document["paths"], ("paths",)))


def required_parameters(document, path):
    return {each["name"] for each in document["paths"][path]["get"]["parameters"] if each["required"]}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_route_keeps_its_parameters_and_its_answer(served, release):
    released, today = load(release), served.get("/api/openapi.json")
    assert sorted(promises(released) - promises(today)) == []
    for path in released["paths"]:
        assert required_parameters(today, path) == required_parameters(released, path)


@pytest.mark.parametrize(
    "break_it",
    [
        lambda paths, _: paths.pop("/api/sessions/{id}/step"),
        lambda paths, _: paths["/ws"]["get"]["parameters"].pop(),
        lambda _, schemas: schemas["Session"]["properties"].pop("title"),
        lambda _, schemas: schemas["Usage"]["properties"]["input_tokens"].update(type="string"),
        lambda _, schemas: schemas["Call"]["properties"]["status"]["enum"].remove("denied"),
    ],
    ids=["route", "parameter", "field", "type", "value"],
)
def test_a_loss_is_noticed(break_it):
    released = load(RELEASES[0])
    broken = copy.deepcopy(released)
    break_it(broken["paths"], broken["components"]["schemas"])
    assert promises(released) - promises(broken)

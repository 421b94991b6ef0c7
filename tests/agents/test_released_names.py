"""An agent that was written from the first release's guide finds every name where the guide put it."""

import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest

NAMES = Path(__file__).parents[1] / "fixtures" / "plugin" / "names.txt"
RELEASED = {
    name: parameters
    for name, *parameters in map(str.split, NAMES.read_text().splitlines())
    if not name.startswith("#")
}


def is_in_place(name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def test_every_released_name_is_in_place():
    assert [name for name in RELEASED if not is_in_place(name)] == []


@pytest.mark.parametrize("name", [name for name in RELEASED if RELEASED[name]])
def test_a_released_name_takes_the_arguments_that_it_took(name):
    found, released = resolve_name(name), RELEASED[name]
    parameters = {key: each for key, each in inspect.signature(found).parameters.items() if key != "self"}
    assert set(released) <= parameters.keys()
    assert [
        key for key, each in parameters.items() if each.default is each.empty and key not in released
    ] == []
    positional = [key for key, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]
    assert positional[: len(released)] == released[: len(positional)]

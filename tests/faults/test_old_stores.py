import json
import tarfile

import pytest

from runfall.store import Store
from tests.faults.homes import NAMES, contents
from tests.faults.old_stores import FOLDER, READ_BEFORE, reading

ARCHIVES = sorted(FOLDER.glob("*.tar.xz"))


def like(shape, value):
    """`value` without the fields that were added since `shape` was written."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {key: like(shape[key], item) for key, item in value.items() if key in shape}
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return list(map(like, shape, value))
    return value


def assert_holds(folder, name):
    expected, found = json.loads((folder / name).read_text()), contents(folder)
    assert found.keys() == expected.keys()
    assert like(expected, found) == expected


def agents_with_an_open_call(folder):
    sessions = (each for each in contents(folder).values() if each["runs"])
    last_runs = ((each["agent"], max(each["runs"], key=lambda run: run["idx"])) for each in sessions)
    return {
        agent
        for agent, run in last_runs
        if run["user_prompt"] == "Still running" and run["tool_calls"][0]["status"] == "open"
    }


def test_there_is_a_store_to_open():
    assert ARCHIVES


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.name)
def test_a_store_of_an_earlier_release_opens_whole_and_its_open_calls_resume(path, tmp_path):
    with tarfile.open(path) as archive:
        for entry in archive:
            (tmp_path / entry.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / entry.name).write_bytes(archive.extractfile(entry).read())
    with Store.open(tmp_path) as store:
        assert store.notice is None
    assert_holds(tmp_path, "contents.json")
    assert agents_with_an_open_call(tmp_path) == set(NAMES)

    with reading(tmp_path, tmp_path / "homes") as sources:
        assert [each.name for each in sources if READ_BEFORE in each.prompts and not each.is_reread] == []
    assert_holds(tmp_path, "resumed.json")
    assert agents_with_an_open_call(tmp_path) == set()

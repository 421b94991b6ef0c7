"""Each check passes a sound agent, and fails an agent with the fault that it is for."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest

from runfall.testing import (
    check_chunking,
    check_mangled,
    check_restart,
    check_rows,
    check_truth,
    export_of,
    seeds,
)
from tests.support.plugins import RELEASED_EXAMPLE, write_acme_log
from tests.support.server import scratch_environment


def acme(old="", new=""):
    """The example agent, with one piece of its code replaced. It is not installed."""
    assert old in RELEASED_EXAMPLE
    module = {"__name__": __name__, "counter": count(), "json": json}
    exec(RELEASED_EXAMPLE.replace(old, new), module)
    return module["AGENT"]


@pytest.fixture
def home(tmp_path):
    for session in ("one", "two", "three"):
        write_acme_log(tmp_path / "home", session)
    return tmp_path / "home"


@pytest.mark.parametrize("seed", seeds(quick=10))
def test_the_example_passes_whole_chunked_and_mangled_and_its_home_is_untouched(home, seed):
    before = {path: path.read_bytes() for path in home.rglob("*.jsonl")}
    check_restart(acme(), home)
    check_chunking(acme(), home, seed)
    check_mangled(acme(), home, seed)
    assert {path: path.read_bytes() for path in home.rglob("*.jsonl")} == before


def test_a_wrong_status_differs_from_the_truth(tmp_path):
    home, truth = write_acme_log(tmp_path / "home"), tmp_path / "truth.json"
    run = {"prompt": "Build it", "calls": [{"id": "c", "status": "ok", "duration_ms": 3000}]}
    truth.write_text(json.dumps({"sessions": [{"id": "one", "parent_id": None, "runs": [run]}]}))
    check_truth(acme(), home, truth)
    with pytest.raises(AssertionError, match="call c: status 'error', expected 'ok'"):
        check_truth(acme('if record["ok"]', 'if not record["ok"]'), home, truth)


def test_state_outside_the_decoder_fails_chunking(home):
    with pytest.raises(AssertionError, match=r"Read in pieces \(seed 1\), sessions\[0\]"):
        check_chunking(acme('text=record["text"]', 'text=f"Prompt {next(counter)}"'), home, 1)


def test_a_source_that_reads_everything_again_under_new_keys_fails_a_restart(home):
    agent, names = acme('record.get("id")', "str(next(counter))"), map(str, count())

    def open_under_a_new_name(home):
        source = agent.open_home(home)
        source.name = next(names)
        return source

    with pytest.raises(AssertionError, match="After a restart, sessions"):
        check_restart(replace(agent, open_home=open_under_a_new_name), home)


def test_a_layout_that_trusts_a_file_fails_on_a_mangled_one(home):
    parse = "[json.loads(line) for line in file.read_bytes().splitlines()]"
    trusting = acme("return line_reader(", f"{parse}; return line_reader(")
    check_restart(trusting, home)
    with pytest.raises(AssertionError, match=r"JSONDecodeError|UnicodeDecodeError"):
        check_mangled(trusting, home, 0)


def test_unsound_rows_are_noticed(home):
    sessions = export_of(acme(), home)
    with pytest.raises(AssertionError, match="Two calls have one id"):
        check_rows(sessions * 2)
    sessions[0]["runs"][0]["time"]["model_ms"] += 1
    with pytest.raises(AssertionError, match="lasts 5000 ms, but accounts for 5001 ms"):
        check_rows(sessions)


def test_no_check_passes_by_reading_nothing(home):
    blind = acme('folder.name == "logs"', "False")
    for check in (check_chunking, check_mangled):
        with pytest.raises(AssertionError, match="No session was read"):
            check(blind, home, 0)
        with pytest.raises(AssertionError, match=r"matches \*.log"):
            check(acme(), home, 0, pattern="*.log")
    with pytest.raises(AssertionError, match="No session was read"):
        check_restart(blind, home)


def test_no_command_imports_the_checks(tmp_path):
    code = """
import sys
from runfall.cli import COMMANDS, main
for name in COMMANDS:
    main.get_command(None, name)
print([name for name in sys.modules if name.startswith("runfall.testing")])
"""
    env = scratch_environment(tmp_path)
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "[]\n"

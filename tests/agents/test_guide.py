"""The code in docs/adding-an-agent.md runs as printed, and the names in it exist."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest

from runfall.testing import calls_of
from tests.support.plugins import Site, write_acme_log
from tests.support.server import DEADLINE, scratch_environment

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "adding-an-agent.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture
def site(tmp_path):
    ((group, entries),) = tomllib.loads(blocks("toml")[0])["project"]["entry-points"].items()
    site = Site(tmp_path)
    site.install("runfall_acme", blocks("python")[0], f"[{group}]\nacme = {entries['acme']}\n")
    return site


def test_the_agent_is_found_by_its_entry_point_and_its_tool_table_is_used(site):
    log = write_acme_log(site.home / ".acme") / "logs" / "one.jsonl"
    lookup = {"tool": "lookup", "args": {"scope": "all", "symbol": "main"}}
    with log.open("a") as file:
        print(json.dumps({"type": "call", "id": "d", "at": 1_700_000_005_500, **lookup}), file=file)
    (session,) = json.loads(site.runfall("export", RUNFALL_ACME=str(site.home / ".acme")).stdout)["sessions"]
    calls = [(call["family"], call["summary"]) for call in calls_of(session)]
    assert (session["agent"], calls) == ("acme", [("shell", "make"), ("search", "main")])


def test_the_agent_passes_its_tests_outside_this_repository(site, tmp_path):
    (write_acme_log(tmp_path / "recording") / "truth.json").write_text(blocks("json")[0])
    (tmp_path / "test_acme.py").write_text(blocks("python")[1])
    command = [sys.executable, "-m", "pytest", "test_acme.py"]
    env = scratch_environment(site.home, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **site.variables)
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=DEADLINE)
    assert "4 passed" in result.stdout, result.stdout


def test_every_python_name_and_source_file_in_the_guide_exists():
    assert all(map(resolve_name, re.findall(r"`(runfall\.[\w.]+)`", GUIDE)))
    paths = re.findall(r"`((?:agents|testing)/[\w/.]+)`", GUIDE)
    assert paths
    assert [path for path in paths if not (ROOT / "server" / "runfall" / path).exists()] == []

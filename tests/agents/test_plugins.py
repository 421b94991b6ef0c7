"""Agents from other packages, in a real runfall process."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from runfall.testing import Pipeline, calls_of
from tests.support.plugins import RELEASED_EXAMPLE, Site, write_acme_log
from tests.support.server import Server, scratch_environment, wait_for

OWN = ["claude-code", "openclaw", "opencode", "codex", "copilot", "gemini", "pi"]


def agent_with(fields):
    return f"""
from dataclasses import replace
from acme import AGENT as ACME
from runfall.source import Option, OptionError
from runfall.toolspec import ToolSpec
AGENT = replace(ACME, **{{"name": __name__, "label": __name__, **dict({fields})}})
"""


# By module: its code, and what the report must say.
BROKEN = {
    "unmet": ("import not_installed", "No module named 'not_installed'"),
    "garbled": ("def (", "SyntaxError"),
    "exits": ("print('Goodbye'); raise SystemExit(3)", "SystemExit: 3"),
    "empty": ("", "has no attribute 'AGENT'"),
    "mistyped": ("AGENT = {}", "a dict, not an Agent"),
    "unlabelled": (agent_with("label=None"), "Agent.label has the wrong type"),
    "toolless": (agent_with("tools={'run': 'shell'}"), "Agent.tools has a wrong item"),
    "unfamiliar": (agent_with("tools={'run': ToolSpec('magic')}"), "'magic' is no family"),
    "spaced": (agent_with("name='my agent'"), "cannot be an option"),
    "a_codex": (agent_with("name='codex'"), "--codex is taken by the agent Codex"),
    "second_acme": (agent_with("name='acme'"), "--acme is taken by the agent Acme"),
    "port": (agent_with(""), "--port is taken by runfall"),
    "greedy": (agent_with("options=[Option('--gateway', 'URL', '')]"), "taken by the agent OpenClaw"),
    "torn": ("", "failed to load"),
}

# By module: a line that spoils the example once it is loaded.
FAULTY = {
    "decoder_raises": "AcmeDecoder.decode = lambda *_: 1 / 0",
    "decoder_exits": "AcmeDecoder.decode = lambda *_: sys.exit(1)",
    "decoder_yields_text": "AcmeDecoder.decode = lambda *_: ['text']",
    "layout_raises": "AcmeLayout.enters = lambda *_: 1 / 0",
    "reader_is_text": "AcmeLayout.reader = lambda *_: 'text'",
    "start_raises": "Source.start = lambda *_: 1 / 0",
    "poll_is_none": "Source.poll = lambda *_: None",
    "pending_is_text": "Source.pending = lambda *_: 'soon'",
    "batch_is_none": "Source.read = lambda *_: None",
    "events_are_lazy": "Source.read = lambda self: replace(FolderSource.read(self), events=iter(()))",
    "saves_a_dict": "Source.read = lambda self: replace(FolderSource.read(self), checkpoints={'a': {}})",
    "callback_raises": "Source.read = lambda self: replace(FolderSource.read(self), committed=lambda: 1 / 0)",
    "status_raises": "Source.status = lambda *_: 1 / 0",
    "location_is_path": "Source.status = lambda self: SourceStatus(name='', location=Path(), state='ok')",
}


def faulty_agent(module):
    """The example under the name `module`, reading the same home."""
    example = RELEASED_EXAMPLE.replace('FolderSource("acme"', 'Source("acme"')
    return f"""
import sys
from dataclasses import replace
from runfall.source import SourceStatus
{re.sub('"[aA]cme"', "__name__", example)}
class Source(FolderSource): ...
{FAULTY[module]}
"""


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.install("acme", RELEASED_EXAMPLE)
    return site


@pytest.fixture
def broken_site(site):
    for module, (code, _) in BROKEN.items():
        site.install(module, code, "[runfall.agents]\nno equals sign" if module == "torn" else None)
    return site


@pytest.fixture
def faulty_site(site):
    for module in FAULTY:
        site.install(module, faulty_agent(module))
    return site


def calls_in(result):
    assert result.returncode == 0, result.stderr
    return [
        (session["agent"], call["summary"], call["status"])
        for session in json.loads(result.stdout)["sessions"]
        for run in session["runs"]
        for call in run["tool_calls"]
    ]


def test_the_released_example_gets_its_option_and_its_variable(site, tmp_path):
    home = str(write_acme_log(tmp_path / "elsewhere"))
    assert calls_in(site.runfall("export", "--acme", home)) == [("acme", "make", "ok")]
    assert calls_in(site.runfall("export", RUNFALL_ACME=home)) == [("acme", "make", "ok")]


def test_the_released_example_is_served_live_from_its_default_home(site, tmp_path):
    server = Server(tmp_path, env=site.variables)
    write_acme_log(server.home / ".acme", "old")
    with server:
        status = server.wait_indexed().get("/api/status")
        write_acme_log(server.home / ".acme", "new")
        wait_for(lambda: len(server.get("/api/sessions", agent="acme")["sessions"]) == 2)
    assert [agent["name"] for agent in status["agents"]] == [*OWN, "acme"]
    assert [source["state"] for source in status["sources"] if source["agent"] == "acme"] == ["ok"]


def test_broken_plug_ins_are_in_the_log_and_the_status_and_stop_nothing(broken_site, tmp_path):
    with Server(tmp_path, "--acme", write_acme_log(tmp_path / "acme"), env=broken_site.variables) as server:
        status = server.wait_indexed().get("/api/status")
        assert [session["agent"] for session in server.get("/api/sessions")["sessions"]] == ["acme"]
    assert [agent["name"] for agent in status["agents"]] == [*OWN, "acme"]
    failures = {source["name"]: source for source in status["sources"] if source["state"] == "error"}
    assert len(failures) == len(BROKEN)
    for module, (_, cause) in BROKEN.items():
        failure = failures[f"plug-in runfall-{module}"]
        assert cause in failure["detail"]
        assert f"uninstall runfall-{module}" in failure["fix"]
        assert server.output.count(f"runfall: plug-in runfall-{module} ") == 1


def test_doctor_fails_for_broken_plug_ins_and_names_each(broken_site):
    write_acme_log(broken_site.home / ".acme")
    result = broken_site.runfall("doctor")
    assert result.returncode == 1
    assert [module for module in BROKEN if f"uninstall runfall-{module}" not in result.stdout] == []


def test_what_a_plug_in_prints_while_it_loads_stays_out_of_an_export(broken_site, tmp_path):
    result = broken_site.runfall("export", "--acme", write_acme_log(tmp_path / "acme"))
    assert (calls_in(result), "Goodbye" in result.stderr) == ([("acme", "make", "ok")], True)


def test_an_agent_that_cannot_open_its_sources_is_reported_and_the_others_are_read(site, tmp_path):
    site.install("homeless", agent_with("default_homes=lambda environment, home: [environment['UNSET']]"))
    site.install("locked", agent_with("open_home=lambda home: 1 / 0"))
    site.install("hollow", agent_with("open_home=lambda home: None"))
    leaky = "options=[Option('--key', 'KEY', '')], open_options=lambda values, _: int(values['--key'][0])"
    site.install("leaky", agent_with(f"{leaky}, default_homes=lambda *_: []"))
    server = Server(tmp_path, "--key", "hunter2", env=site.variables)
    write_acme_log(server.home / ".acme")
    with server:
        sources = server.wait_indexed().get("/api/status")["sources"]
        assert len(server.get("/api/sessions")["sessions"]) == 1
    assert {source["agent"]: source["detail"] for source in sources if source["state"] == "error"} == {
        "homeless": "The agent's default_homes failed (KeyError: 'UNSET').",
        "locked": "The agent's open_home failed (ZeroDivisionError: division by zero).",
        "hollow": "The agent's open_home failed (TypeError: it returned something that is not a Source).",
        "leaky": "The agent's open_options failed (ValueError).",
    }
    assert "hunter2" not in server.output


def test_agents_that_fail_while_reading_are_in_the_status_and_the_others_stay_live(faulty_site, tmp_path):
    server, reported = Server(tmp_path, env=faulty_site.variables), set()
    write_acme_log(server.home / ".acme", "old")

    def all_were_reported():
        for source in server.get("/api/status")["sources"]:
            if source["state"] in ("warning", "error") and source["fix"]:
                reported.add(source["name"].partition(":")[0])
        return reported == FAULTY.keys()

    with server:
        wait_for(all_were_reported)
        write_acme_log(server.wait_indexed().home / ".acme", "new")
        wait_for(lambda: len(server.get("/api/sessions", agent="acme")["sessions"]) == 2)
    assert "The ingester failed" not in server.output


@pytest.mark.parametrize("module", FAULTY)
def test_doctor_reports_an_agent_that_fails_while_reading_and_goes_on(site, module):
    site.install(module, faulty_agent(module))
    write_acme_log(site.home / ".acme")
    result = site.runfall("doctor")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (
        1,
        "Error: 1 of the above needs your attention.",
    )
    assert re.search(r"^ok +Acme ", result.stdout, re.MULTILINE)
    assert re.search(rf"^(warning|error) +{module}\b", result.stdout, re.MULTILINE | re.IGNORECASE)


def test_a_plug_in_opens_sources_from_an_option_of_its_own(site, tmp_path):
    opener = "lambda values, data_dir: [ACME.open_home(Path(each)) for each in values['--mirror']]"
    fields = f"options=[Option('--mirror', 'DIR', 'A copy.')], open_options={opener}"
    site.install("sources", "from pathlib import Path" + agent_with(fields))  # named like a parameter of ours
    result = site.runfall("export", RUNFALL_MIRROR=str(write_acme_log(tmp_path / "copy")))
    assert calls_in(result) == [("acme", "make", "ok")]


def test_raising_the_version_of_one_agent_reads_only_its_data_again(tmp_path):
    home = write_acme_log(tmp_path / "home")

    def read_with(code, **versions):
        agents = []
        for name, version in versions.items():
            module = {"__name__": __name__}
            exec(code.replace('"acme"', repr(name)), module)
            agents.append(replace(module["AGENT"], version=version))
        sources = [agent.open_home(home) for agent in agents]
        with Pipeline(tmp_path / "data", lambda: sources, agents=agents) as pipeline:
            sessions = pipeline.drain().export()
        return {session["agent"]: [call["status"] for call in calls_of(session)] for session in sessions}

    ignores_calls = re.sub('case "(call|result)"', 'case "never"', RELEASED_EXAMPLE)
    assert read_with(ignores_calls, raised=0, kept=0) == {"raised": [], "kept": []}
    assert read_with(RELEASED_EXAMPLE, raised=1, kept=0) == {"raised": ["ok"], "kept": []}


def test_importing_the_package_of_agents_loads_none_until_they_are_asked_for(site):
    code = """
import sys, runfall.agents.fields
assert not {"acme", "runfall.agents.codex"} & set(sys.modules)
from runfall.agents import AGENTS
print(*(agent.name for agent in AGENTS))
"""
    env = scratch_environment(site.home, **site.variables)
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split() == [*OWN, "acme"]

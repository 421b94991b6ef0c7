"""The service, with a stand-in for systemctl. The real systemd only checks the unit."""

import os
import plistlib
import shlex
import subprocess

import pytest
from click.testing import CliRunner

from runfall.cli import main
from runfall.cli.service import launch_for
from runfall.cli.service_files import Launchd
from tests.support.server import Server, runfall_command
from tests.support.terminal import Terminal

OPTIONS = [
    "--port=9000",
    "--codex",
    'my "100%" $home',
    "--token",
    "s3cret$'\"",
    "--notify",
    "json://h/s3cret",
]


@pytest.fixture(autouse=True)
def systemctl(tmp_path, monkeypatch):
    """Returns the file in which the stand-in notes its calls."""
    program = tmp_path / "systemctl"
    program.write_text(
        '#!/bin/sh\necho "$@" >> "$0.log"\n[ -z "$REFUSAL" ] || { echo "$REFUSAL" >&2; exit 1; }\n'
    )
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "systemctl.log"


def service(*arguments, **variables):
    return CliRunner().invoke(main, ["service", *arguments], env=variables)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_install_writes_a_valid_unit_and_starts_it_and_uninstall_removes_it(
    scratch_home, systemctl, tmp_path
):
    variables = {
        "RUNFALL_KEEP_DAYS": "9",
        "CODEX_HOME": "/cx",
        "OPENCLAW_GATEWAY_TOKEN": "s3cret",
        "OTHER": "x",
    }
    result = service("install", *OPTIONS, **variables)
    assert result.exit_code == 0, result.output
    secrets, unit = files_in(scratch_home)
    assert secrets.stat().st_mode & 0o077 == 0
    assert "s3cret" not in unit.read_text() + result.output
    assert f'--codex "{tmp_path}/my \\"100%%\\" $home" --port 9000 --keep-days 9\n' in unit.read_text()
    shown = subprocess.check_output(["sh", "-ac", f". {shlex.quote(str(secrets))}; env"], env={}, text=True)
    kept = {"RUNFALL_TOKEN=s3cret$'\"", "OPENCLAW_GATEWAY_TOKEN=s3cret", "CODEX_HOME=/cx"}
    assert kept <= set(shown.splitlines())
    assert "OTHER" not in shown
    verify = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verify.returncode, unit.name in verify.stderr) == (0, False), verify.stderr

    assert service("uninstall").exit_code == 0
    assert files_in(scratch_home) == []
    verbs = [line.split()[1] for line in systemctl.read_text().splitlines()]
    assert verbs == ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]
    assert "not installed" in service("uninstall").output


@pytest.mark.parametrize("options", [["--port", "many"], ["--nope"], ["--codex", "a\nExecStartPre=x"]])
def test_a_bad_option_installs_nothing(scratch_home, systemctl, options):
    assert service("install", *options).exit_code == 2
    assert (files_in(scratch_home), systemctl.exists()) == ([], False)


def test_a_refusal_of_systemd_is_passed_on():
    result = service("install", REFUSAL="No medium found")
    assert (result.exit_code, "No medium found" in result.output) == (1, True)


def test_a_launchd_agent_has_its_secrets_in_its_environment():
    job = plistlib.loads(Launchd().contents(launch_for(OPTIONS))[0])
    assert "s3cret" not in " ".join(job["ProgramArguments"])
    assert job["EnvironmentVariables"]["RUNFALL_NOTIFY"] == "json://h/s3cret"


def test_a_gateways_password_reaches_the_service_whole(monkeypatch):
    monkeypatch.setenv("OPENCLAW_GATEWAY_PASSWORD", "correct horse")
    environment = launch_for(["--gateway", "ws://127.0.0.1:1"]).environment
    assert environment.get("OPENCLAW_GATEWAY_PASSWORD") == "correct horse"
    assert "RUNFALL_GATEWAY_TOKEN" not in environment  # it would overrule that, and be split at the space


def test_a_second_bare_runfall_in_a_terminal_opens_the_page_of_the_first(tmp_path, systemctl):
    with Server(tmp_path) as server:
        browser = str(systemctl.with_suffix(""))  # it notes its arguments
        variables = {"RUNFALL_DATA_DIR": str(server.data_dir), "RUNFALL_PORT": "0", "BROWSER": browser}
        with Terminal(tmp_path, runfall_command(), **variables) as second:
            second.until(f"already running at {server.url}")
            assert second.process.wait() == 0
    assert systemctl.read_text() == f"{server.url}/\n"

"""Installs the agents, then runs their live tests in a sandbox. `scripts/live` starts this."""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from tests.live.installs import CACHE_VARIABLE, ROOT, cache_folder

SUITES = {
    path.stem.removeprefix("test_").replace("_", "-"): path for path in ROOT.glob("tests/live/test_*.py")
}
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def sandboxed(command):
    """Loopback as the only network, and a process table of its own, so that nothing outlives the run."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return [*unshare, "sh", "-c", 'ip link set lo up && "$@"', "sh", *command]


def sandbox_environment(home):
    node_folder = Path(shutil.which("node")).parent
    browser = {name: os.environ[name] for name in ["RUNFALL_TEST_BROWSER"] if name in os.environ}
    return {
        "HOME": home,
        "LANG": "C.UTF-8",
        "PATH": f"{Path(sys.executable).parent}:{node_folder}:{SYSTEM_PATH}",
        CACHE_VARIABLE: str(cache_folder()),
        **browser,
    }


@click.command()
@click.argument("agents", nargs=-1, type=click.Choice(sorted(SUITES)))
@click.option("-k", "keyword", default="", help="Run only the tests that match, as in pytest.")
def main(agents, keyword):
    """Run real AGENTS (default: all) against scripted models, and watch them in runfall's page."""
    search_path = f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}"
    missing = [tool for tool in ("node", "npm", "unshare", "ip") if not shutil.which(tool, path=search_path)]
    if missing:
        raise click.ClickException(f"Install {', '.join(missing)} first. The live suite runs on Linux only.")
    suites = [SUITES[agent] for agent in agents or sorted(SUITES)]
    for suite in suites:
        for install in importlib.import_module(f"tests.live.{suite.stem}").INSTALLS:
            install.fetch()
    pytest = [sys.executable, "-m", "pytest", "-v", "-k", keyword, *suites]
    with tempfile.TemporaryDirectory() as home:
        status = subprocess.call(sandboxed(pytest), cwd=ROOT, env=sandbox_environment(home))
    click.echo(f"Screenshots are in {cache_folder() / 'screenshots'}")
    sys.exit(status)


if __name__ == "__main__":
    main(prog_name="scripts/live")

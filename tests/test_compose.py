"""What `docker-compose.yml` mounts. `scripts/check-image` runs it."""

import re
from pathlib import Path

from runfall.agents import AGENTS

COMPOSE = (Path(__file__).parents[1] / "docker-compose.yml").read_text()
HOME = Path("/agents")
MOUNTS = [Path(each) for each in re.findall(r"- \$\{AGENTS_HOME:-~\}/\S+:(/agents/\S+):ro$", COMPOSE, re.M)]


def test_every_agent_has_a_mount_in_its_default_home():
    for agent in AGENTS:
        home = agent.default_homes({}, HOME)[0]
        assert any(mount.is_relative_to(home) for mount in MOUNTS), agent.name


def test_every_mount_is_made_first_so_that_docker_makes_none_as_root():
    maker = COMPOSE.partition("\n  folders:")[2].partition("\n  nats:")[0]
    assert set(MOUNTS) <= set(map(Path, re.findall(r"/agents/[\w./-]+", maker)))


def test_selinux_keeps_no_service_from_its_mounts():
    options = re.findall(r"security_opt: (.*)", COMPOSE)
    assert options
    assert all("label:disable" in each for each in options)

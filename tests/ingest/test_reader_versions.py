from dataclasses import replace

import pytest

from runfall.agents import installed
from runfall.events import Prompted
from runfall.testing import Pipeline
from tests.faults.homes import NAMES, Homes


def read(homes, data_dir, upgraded=None):
    """Starts runfall, with the reader of the agent `upgraded` one version higher.

    Returns its export, and each agent whose prompts it read, with whether that counted as a re-read.
    """
    agents = [replace(each, version=each.version + (name == upgraded)) for name, each in installed().items()]
    sources, readers = [installed()[name].open_home(homes.paths[name]) for name in NAMES], set()
    for source in sources:

        def read_and_note(read_batch=source.read):
            batch = read_batch()
            if any(isinstance(event, Prompted) for event in batch.events):
                readers.add((batch.agent, batch.reread))
            return batch

        source.read = read_and_note
    with Pipeline(data_dir, lambda: sources, agents=agents) as pipeline:
        return pipeline.drain().export(), readers


@pytest.mark.parametrize("agent", NAMES)
def test_raising_one_agents_version_rereads_that_agent_only_and_once(tmp_path, agent):
    with Homes(tmp_path / "homes") as homes:
        homes.turn("first")
        rows, readers = read(homes, tmp_path / "data")
        assert readers == {(name, False) for name in NAMES}
        assert read(homes, tmp_path / "data") == (rows, set())
        assert read(homes, tmp_path / "data", upgraded=agent) == (rows, {(agent, True)})
        assert read(homes, tmp_path / "data", upgraded=agent) == (rows, set())

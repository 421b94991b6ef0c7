"""One agent's data, given as a source of another."""

from itertools import permutations

import pytest

from runfall.agents import AGENTS
from runfall.demo.writers import WRITERS
from tests.support.pipeline import Pipeline

SAME_FORMAT = ("openclaw", "pi")
NAMES = [agent.name for agent in AGENTS]
PAIRS = [pair for pair in permutations(NAMES, 2) if pair[0] in WRITERS and pair != SAME_FORMAT]


def transcript_of(agent, home):
    writer = WRITERS[agent](home, cwd="/shop")
    writer.prompt("Go")
    writer.finish("Done.")
    return writer.path


@pytest.mark.parametrize(("writer", "reader"), PAIRS)
def test_it_is_reported_with_its_path_also_after_a_restart(tmp_path, writer, reader):
    path = transcript_of(writer, tmp_path / "home")
    with Pipeline.of(tmp_path / "data", reader, path) as pipeline:
        for _ in range(2):
            (status,) = pipeline.drain().status()
            assert status.state in ("warning", "error")
            assert status.problems[0].where.startswith(str(path))
            assert pipeline.export() == []
            pipeline.restart()


@pytest.mark.parametrize("agent", ["claude-code", "openclaw"])
def test_a_stray_file_beside_real_sessions_is_mentioned_but_no_problem(tmp_path, agent):
    folder = transcript_of(agent, tmp_path / "home").parent
    (folder / "notes.jsonl").write_text('{"note": "hello"}\n')
    with Pipeline.of(tmp_path / "data", agent, folder) as pipeline:
        (status,) = pipeline.drain().status()
    assert status.state == "ok"
    assert status.detail.endswith("1 of them of an unknown shape.")

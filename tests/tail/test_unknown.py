import pytest
from click.testing import CliRunner

from runfall.agents.kit import Emitter
from runfall.cli import main
from runfall.tail.unknown import MAX_NAMES
from tests.agents.codex.rollouts import Rollout
from tests.support.pipeline import Pipeline


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline.of(tmp_path / "data", "codex", tmp_path / "home") as pipeline:
        yield pipeline


def counts(pipeline):
    (status,) = pipeline.drain().status()
    assert (status.state, status.skipped) == ("ok", 0)
    return [(each.release, each.name, each.count) for each in status.unknown]


def test_counts_add_up_by_release_and_survive_a_restart(tmp_path, pipeline):
    first = Rollout(tmp_path / "home").line("hologram", {})
    Rollout(tmp_path / "home", 2).line("hologram", {})
    Rollout(tmp_path / "home", 3, cli_version="9.0.0").line("hologram", {})
    assert counts(pipeline) == [("0.177.3", "hologram", 2), ("9.0.0", "hologram", 1)]

    first.line("hologram", {})
    assert counts(pipeline.restart()) == [("0.177.3", "hologram", 3), ("9.0.0", "hologram", 1)]


def test_a_file_that_is_rewritten_or_removed_takes_its_counts_along(tmp_path, pipeline):
    rollout = Rollout(tmp_path / "home").line("hologram", {}).line("hologram", {})
    pipeline.drain()
    rollout.path.unlink()
    Rollout(tmp_path / "home").line("echo", {})
    assert counts(pipeline) == [("0.177.3", "echo", 1)]

    rollout.path.unlink()
    assert counts(pipeline) == []


def test_a_flood_of_names_is_bounded_and_still_counted(tmp_path, pipeline):
    rollout = Rollout(tmp_path / "home")
    for number in range(200):
        rollout.line(f"{number}" + "x" * 1000, {})
    found = counts(pipeline)
    assert (len(found), sum(count for _, _, count in found)) == (MAX_NAMES, 200)
    assert max(len(name) for _, name, _ in found) < 100


def test_doctor_lists_them_and_finds_no_fault(tmp_path):
    Rollout(tmp_path).prompt("go").line("hologram", {})
    result = CliRunner().invoke(main, ["doctor", "--codex", str(tmp_path)])
    assert (result.exit_code, "0.177.3: record hologram (1)" in result.output) == (0, True)


def test_the_kit_finds_unknown_blocks_and_wrappers():
    emitter = Emitter(session="main")
    blocks = emitter.unknown_blocks([{"type": "text"}, {"type": "hologram"}, "plain"], {"text"})
    assert [(each.kind, each.name) for each in blocks] == [("block", "hologram")]

    texts = ["<a-note id=1>x</a-note>", "<known_tag>x</known_tag>", "<div>x</div>", "<never-closed> x"]
    wrappers = [each for text in texts for each in emitter.unknown_wrapper(text, {"known_tag"})]
    assert [(each.kind, each.name) for each in wrappers] == [("wrapper", "a-note")]

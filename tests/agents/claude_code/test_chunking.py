import pytest

from runfall.testing import check_chunking, check_mangled, check_restart, seeds
from tests.agents.claude_code.recordings import (
    AFTER_FEATURES,
    AGENT,
    FEATURES,
    FIXTURES,
    LATER,
    RELEASES,
    transcripts_of,
    write,
)

DAMAGED = ("awkward-unicode", "glued-and-torn-records", "nul-runs-after-crash", "replayed-history-same-uuids")


def files_named(name):
    if name in RELEASES + FEATURES:
        return transcripts_of(name)
    home = FIXTURES / "cases" / name
    return {str(path.relative_to(home)): path.read_bytes() for path in home.glob("projects/*/*.jsonl")}


@pytest.mark.parametrize("seed", seeds(quick=3))
@pytest.mark.parametrize("name", [*RELEASES, *DAMAGED])
def test_any_chunking_in_any_order_with_restarts_gives_the_same_rows(tmp_path, name, seed):
    check_chunking(AGENT, write(tmp_path, files_named(name)), seed, pattern="*", now=LATER)


@pytest.mark.parametrize("seed", seeds(quick=2))
@pytest.mark.parametrize("name", FEATURES)
def test_any_chunking_of_a_feature_gives_the_same_rows(tmp_path, name, seed):
    check_chunking(AGENT, write(tmp_path, files_named(name)), seed, pattern="*", now=AFTER_FEATURES)


@pytest.mark.parametrize("name", [RELEASES[-1], *DAMAGED])
def test_a_restart_changes_nothing(tmp_path, name):
    check_restart(AGENT, write(tmp_path, files_named(name)), now=LATER)


@pytest.mark.parametrize("seed", seeds(quick=15))
def test_mangled_transcripts_stop_nothing_and_give_sound_rows(tmp_path, seed):
    check_mangled(AGENT, write(tmp_path, transcripts_of(RELEASES[seed % len(RELEASES)])), seed, now=LATER)

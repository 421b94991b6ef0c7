import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.claude_code.recordings import AGENT, FIXTURES, LATER, RELEASES, transcripts_of, write
from tests.support.fuzz import mangled_lines, seeds
from tests.support.pipeline import Pipeline

DAMAGED = ("awkward-unicode", "glued-and-torn-records", "nul-runs-after-crash", "replayed-history-same-uuids")


def files_named(name):
    if name in RELEASES:
        return transcripts_of(name)
    home = FIXTURES / "cases" / name
    return {str(path.relative_to(home)): path.read_bytes() for path in home.glob("projects/*/*.jsonl")}


def rows_of(pipeline):
    sessions = pipeline.drain().export()
    messages = [pipeline.messages(session["id"]) for session in sessions]
    said = [
        (m.id, m.run_id, m.index, m.role, m.text, m.parent_message_index) for each in messages for m in each
    ]
    return sessions, said, pipeline.status()[0].skipped


@pytest.mark.parametrize("name", [*RELEASES, *DAMAGED])
def test_any_chunking_in_any_order_with_restarts_gives_the_same_rows(tmp_path_factory, name):
    files, whole = files_named(name), tmp_path_factory.mktemp("whole")
    with Pipeline.of(whole / "data", AGENT, write(whole / "home", files), now=LATER) as pipeline:
        expected = rows_of(pipeline)

    @settings(max_examples=len(seeds(quick=3)))
    @given(st.randoms(use_true_random=True))
    def check(chance):
        folder, unwritten = tmp_path_factory.mktemp("chunks"), dict(files)
        with Pipeline.of(folder / "data", AGENT, folder / "home", now=LATER) as pipeline:
            while unwritten:
                path = chance.choice(sorted(unwritten))
                data = unwritten.pop(path)
                cut = chance.randint(1, len(files[path]) // 3 + 1) if len(data) > 1500 else len(data)
                write(folder / "home", {path: data[:cut]}, "ab")
                if data[cut:]:
                    unwritten[path] = data[cut:]
                pipeline.drain()
                if chance.random() < 0.2:
                    pipeline.restart()
            assert rows_of(pipeline) == expected

    check()


@pytest.mark.parametrize("seed", seeds(quick=15))
def test_mangled_transcripts_stop_nothing_and_give_sound_rows(tmp_path, seed):
    files = transcripts_of(RELEASES[seed % len(RELEASES)])
    damaged = {name: mangled_lines(data, seed) for name, data in files.items()}
    with Pipeline.of(tmp_path / "data", AGENT, write(tmp_path / "home", damaged), now=LATER) as pipeline:
        sessions = pipeline.drain().export()
        (status,) = pipeline.status()
        assert status.state in ("ok", "warning")
        assert status.skipped == sum(problem.count for problem in status.problems)
        assert pipeline.restart().drain().export() == sessions
    runs = [run for session in sessions for run in session["runs"]]
    calls = [call for run in runs for call in run["tool_calls"]]
    assert len({call["id"] for call in calls}) == len(calls) > 0
    assert all(call["end_ts"] is None or call["end_ts"] >= call["start_ts"] for call in calls)
    for run in runs:
        spent = run["time"]["model_ms"] + run["time"]["waiting_ms"] + sum(run["time"]["tools_ms"].values())
        assert spent == run["end_ts"] - run["start_ts"]

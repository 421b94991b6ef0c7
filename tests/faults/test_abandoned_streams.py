"""While a file has more to read, its open calls raise no alerts: their ends may be in the rest."""

import pytest

from runfall.demo.writers.codex import CodexWriter
from runfall.demo.writers.transcript import Shell
from runfall.ingest.ingester import ABANDONED_MS
from runfall.tail.lines import SLICE_BYTES, LineReader
from tests.support.pipeline import Pipeline
from tests.support.story import START, Story

TEN_MINUTES_LATER = START + 600_000


def test_a_stream_whose_rest_never_comes_lets_its_call_be_stuck(pipeline):
    main = Story()
    pipeline.tell(main.prompt(0), main.call(1, "a"), stream="file", caught_up=False, now=TEN_MINUTES_LATER)
    assert pipeline.drain(pipeline.now + ABANDONED_MS - 1).alerts() == []
    assert [alert.kind for alert in pipeline.drain(pipeline.now + 1).alerts()] == ["stuck"]


@pytest.mark.parametrize("mishap", [lambda path: path.unlink(), lambda _: 1 / 0], ids=["deleted", "raises"])
def test_so_does_a_file_that_is_lost_after_its_first_slice(tmp_path, monkeypatch, mishap):
    writer = CodexWriter(tmp_path / "home")
    writer.prompt("Build", at=START)
    writer.call(Shell("make"), at=START + 1)
    with writer.path.open("a") as file:
        file.write("\n" * 2 * SLICE_BYTES)
    read, slices = LineReader.read, []

    def read_once(reader, now):
        if slices:
            mishap(writer.path)
        slices.append(read(reader, now))
        return slices[-1]

    monkeypatch.setattr(LineReader, "read", read_once)
    with Pipeline.of(tmp_path / "data", "codex", writer.home, now=TEN_MINUTES_LATER) as pipeline:
        alerts = pipeline.drain().drain(pipeline.now + ABANDONED_MS).alerts()
    assert ([each.more for each in slices], [alert.kind for alert in alerts]) == ([True], ["stuck"])

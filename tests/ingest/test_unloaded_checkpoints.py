"""A finished file's decoder state is left to the store, and fetched when the file grows."""

import os
import time

import pytest

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.tail.lines import LineReader
from runfall.testing.pipeline import Pipeline


@pytest.mark.parametrize("restart", [False, True])
def test_an_old_file_holds_no_state_in_memory_and_resumes_where_it_ended(tmp_path, monkeypatch, restart):
    writers = [ClaudeCodeWriter(tmp_path / "claude") for _ in range(2)]
    for age, writer in enumerate(writers, 60):
        writer.prompt(f"First {age}")
        writer.finish("Done.")
        os.utime(writer.path, (0, time.time() - age))
    newest, lines = writers[0], []
    take_line = LineReader._take_line
    with Pipeline.of(tmp_path / "data", "claude-code", tmp_path / "claude") as pipeline:
        pipeline.drain()
        if restart:
            pipeline.restart().drain()
        (source,) = pipeline.ingester.sources
        file = next(each for each in source.streams.values() if each.location == str(newest.path))
        assert len(file.checkpoint.saved) < 20 < len(file.saved())

        size = newest.path.stat().st_size
        newest.prompt("Second")
        monkeypatch.setattr(
            LineReader, "_take_line", lambda *given: (lines.append(given[1]), take_line(*given))
        )
        assert sorted(session["run_count"] for session in pipeline.drain().export()) == [1, 2]
    assert b"".join(lines) == newest.path.read_bytes()[size:]

"""Writes made-up sessions in the agents' own formats, for the demo, the tests and the benchmarks."""

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.codex import CodexWriter
from runfall.demo.writers.openclaw import OpenClawWriter
from runfall.demo.writers.transcript import TranscriptWriter

# By agent name.
WRITERS: dict[str, type[TranscriptWriter]] = {
    "claude-code": ClaudeCodeWriter,
    "openclaw": OpenClawWriter,
    "codex": CodexWriter,
}

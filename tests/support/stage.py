"""A running server, and Claude Code sessions that a test writes as it goes."""

from runfall.clock import wall_clock
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from tests.support.server import Server, wait_for

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE


def ago(ms):
    return wall_clock() - ms


def timed_call(writer, tool, start, length, **result):
    call = writer.call(tool, at=start)
    writer.result(call, "done", at=start + length, **result)
    return call


class Stage(Server):
    def __init__(self, folder, *arguments, **options):
        self.agent_home = folder / "claude"
        (self.agent_home / "projects").mkdir(parents=True)
        super().__init__(folder, "--claude-code", self.agent_home, *arguments, **options)

    def writer(self, title="A session", **options):
        return ClaudeCodeWriter(self.agent_home, title=title, **options)

    def session_id(self, writer):
        def stored():
            return self.get("/api/sessions", native_id=writer.native_id)["sessions"]

        return wait_for(stored, "the session to be stored")[0]["id"]

    def visit(self, page, writer, query=""):
        page.goto(f"{self.url}/#/sessions/{self.session_id(writer)}/monitor{query}")

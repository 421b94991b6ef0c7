"""The homes of the agents that have a writer, in which the same work is written each agent's own way."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from runfall.demo.writers import WRITERS
from runfall.demo.writers.transcript import Shell
from runfall.store import open_reader, queries
from tests.agents.opencode import stores as opencode
from tests.support.pipeline import Pipeline, exported, open_home
from tests.support.server import Server, wait_for

NAMES = [*WRITERS, "opencode"]
DAY_MS = 86_400_000


class Homes:
    """A session goes by a name, which is also its first prompt. Steps are a second apart, from `ts`."""

    def __init__(self, folder, *, opencode_files=False):
        self.folder = Path(folder)
        self.paths = {name: self.folder / name for name in NAMES}
        self.ts = int(time.time() * 1000) - DAY_MS
        home = self.paths["opencode"]
        self.opencode = (
            opencode.TreeWriter(home) if opencode_files else opencode.DatabaseWriter(home, "1.19.5")
        )
        self._writers, self._open = {}, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.opencode.close()

    def writers(self, session):
        if session not in self._writers:
            self._writers[session] = {name: writer(self.paths[name]) for name, writer in WRITERS.items()}
        return self._writers[session]

    def begin(self, session, prompt=None, tool=None):
        """A prompt, and a call that stays open."""
        self.ts += 1000
        calls, at = {}, self.ts - opencode.T0
        for writer in self.writers(session).values():
            writer.prompt(prompt or session, at=self.ts)
            calls[writer] = writer.call(tool or Shell("make"), at=self.ts + 100)
        self.opencode.prompt(f"ses_{session}", at, prompt or session)
        part = {"call_id": f"call{at}", "start": at + 100, "input": getattr(tool, "input", None)}
        self.opencode.step(f"ses_{session}", at + 50, opencode.tool(**part))
        self._open[session] = calls, at, part

    def end(self, session, output="done"):
        self.ts += 1000
        (calls, at, part), end = self._open.pop(session), self.ts - opencode.T0
        for writer, call in calls.items():
            writer.result(call, output, at=self.ts)
            writer.finish("Built.", at=self.ts + 100)
        done = opencode.tool(status="completed", end=end, output=output, **part)
        self.opencode.step(f"ses_{session}", at + 50, done, end=end, finish="tool-calls")
        reply = {"type": "text", "text": "Built."}
        self.opencode.step(f"ses_{session}", end + 50, reply, end=end + 100, finish="stop")
        self.opencode.session(f"ses_{session}", at=end + 100)

    def turn(self, session, prompt=None, output="done"):
        self.begin(session, prompt)
        self.end(session, output)

    def server(self, *arguments, **options):
        named = [word for name, path in self.paths.items() for word in (f"--{name}", path)]
        return Server(self.folder, *named, *arguments, **options)

    def pipeline(self, data_dir):
        return Pipeline(data_dir, lambda: [open_home(name, path) for name, path in self.paths.items()])

    def clean_contents(self):
        """What one undisturbed reading of the homes gives."""
        with TemporaryDirectory() as scratch, self.pipeline(scratch) as pipeline:
            pipeline.drain()
            return contents(Path(scratch))


def contents(data_dir):
    """Each session of a store as it is exported, with its messages. Revs depend on the order of reading."""
    with closing(open_reader(data_dir)) as reader, reader.transaction() as db:
        export = exported(reader)
        for session in export["sessions"]:
            session["messages"] = msgspec.to_builtins(queries.messages(db, session["id"], None, queries.ALL))
    return {session["id"]: _without_revs(session) for session in export["sessions"]}


def _without_revs(value):
    if isinstance(value, dict):
        return {key: _without_revs(item) for key, item in value.items() if key != "rev"}
    return [_without_revs(item) for item in value] if isinstance(value, list) else value


def assert_catches_up(server, expected):
    assert {session["agent"] for session in expected.values()} == set(NAMES)
    try:
        wait_for(lambda: contents(server.data_dir) == expected)
    except AssertionError:
        assert contents(server.data_dir) == expected, server.output


def sessions(server):
    return server.get_all("/api/sessions", "sessions")


def statuses(server):
    """By agent, or by name for what has none."""
    return {each["agent"] or each["name"]: each for each in server.get("/api/status")["sources"]}

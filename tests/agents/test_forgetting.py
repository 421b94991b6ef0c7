"""A forgotten session's state leaves the checkpoints, also where many sessions share one database."""

from contextlib import closing

import pytest

from runfall.checkpoint import Checkpoint
from runfall.ingest.retention import ask_to_forget
from tests.agents.openclaw import entries
from tests.agents.openclaw.stores import DatabaseWriter as OpenClawWriter
from tests.agents.opencode import stores
from tests.support.pipeline import Pipeline

SECRET = "correct-horse-battery"


class OpenCode:
    agent, t0 = "opencode", stores.T0

    def __init__(self, writer):
        self.writer = writer

    def work(self, session, at, text):
        """Leaves a call open. Its id is the text, as that is what a decoder's state holds."""
        self.writer.prompt(session, at, text)
        self.writer.step(session, at + 1, stores.tool(text, start=at + 2))
        self.writer.step(session, at + 3, stores.tool(text, start=at + 4))


class OpenClaw:
    agent, t0 = "openclaw", entries.T0

    def __init__(self, writer):
        self.writer = writer

    def work(self, session, at, text):
        """Leaves a spawn open, whose label a decoder's state holds."""
        spawn = entries.call(f"spawn-at-{at}-in-{session}", "sessions_spawn", label=text)
        self.writer.append(entries.prompt(at, text), entries.asks(at + 200, spawn), session=session)


STORAGES = {
    "opencode files": lambda home: OpenCode(stores.TreeWriter(home)),
    "opencode database": lambda home: OpenCode(stores.DatabaseWriter(home, "1.19.5")),
    "openclaw database": lambda home: OpenClaw(OpenClawWriter(home)),
}


@pytest.fixture(params=STORAGES)
def storage(request, tmp_path):
    storage = STORAGES[request.param](tmp_path / "home")
    with closing(storage.writer):
        yield storage


@pytest.fixture
def pipeline(storage, tmp_path):
    storage.work("ses_kept", 0, "kept")
    storage.work("ses_secret", 1000, SECRET)
    with Pipeline.of(tmp_path / "data", storage.agent, storage.writer.home, now=storage.t0 + 2000) as it:
        yield it.drain()


def forget(pipeline, native_id):
    (session,) = (each for each in pipeline.export() if each["native_id"] == native_id)
    ask_to_forget(pipeline.store.path.parent, session["id"])
    pipeline.drain(pipeline.now + 5000)


def sessions_with_state(pipeline):
    with pipeline.store.reader.transaction() as db:
        rows = db.execute("SELECT key, state FROM checkpoints WHERE state NOT NULL").fetchall()
    return sorted(key.split()[-1] for key, state in rows if Checkpoint.decode(state).saved)


def files_with_secret(pipeline):
    files = pipeline.store.path.parent.glob("runfall.db*")
    return [file.name for file in files if SECRET.encode() in file.read_bytes()]


def test_only_the_forgotten_sessions_state_is_erased(pipeline):
    assert sessions_with_state(pipeline) == ["ses_kept", "ses_secret"]
    assert files_with_secret(pipeline)
    forget(pipeline, "ses_secret")
    assert (sessions_with_state(pipeline), files_with_secret(pipeline)) == (["ses_kept"], [])


@pytest.mark.parametrize("restarts", [False, True])
def test_more_work_in_the_session_does_not_bring_its_text_back(storage, pipeline, restarts):
    forget(pipeline, "ses_secret")
    if restarts:
        pipeline.restart()
    for session in ("ses_secret", "ses_kept"):
        storage.work(session, 10_000, "later")
    sessions = {each["native_id"]: each for each in pipeline.drain(storage.t0 + 20_000).export()}
    assert [run["user_prompt"] for run in sessions["ses_kept"]["runs"]] == ["kept", "later"]
    assert (sessions_with_state(pipeline), files_with_secret(pipeline)) == (["ses_kept"], [])
    reused = [run["user_prompt"] for run in sessions.get("ses_secret", {}).get("runs", [])]
    assert reused == (["later"] if storage.agent == "openclaw" else [])

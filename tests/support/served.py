"""The real web server on a thread, over a `Pipeline` that the test drives: quicker than a process."""

import threading
from contextlib import contextmanager
from functools import partial

from runfall.api.access import Access
from runfall.api.server import WebServer
from runfall.cli.listen import listen
from runfall.clock import wall_clock
from runfall.events import CallBegan, CallEnded, Prompted, Said, SessionSeen, Spawned, TurnEnded
from runfall.ingest.retention import ask_to_forget
from runfall.tail.timers import IDLE_MS
from tests.support.pipeline import AGENT, Pipeline
from tests.support.server import DEADLINE, Client


class Served(Client):
    def __init__(self, data_dir, *, sources=(), access=None, max_subscribers=100, **pipeline):
        self._access = access or Access()
        super().__init__(self._access.token)
        self.data_dir = data_dir
        self.pipeline = Pipeline(data_dir, lambda: sources, **pipeline)
        self._max_subscribers = max_subscribers
        self._serve()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._http.close()
        self._stop()
        self.pipeline.close()

    @contextmanager
    def down(self):
        """Stops the web server for the block, then restarts it. The pipeline can be used meanwhile."""
        self._stop()
        yield
        self.pipeline.restart()
        self._serve()

    def _serve(self):
        listener = listen("127.0.0.1", self.port)
        self.port = listener.getsockname()[1]
        reader, ingester = self.pipeline.store.reader, self.pipeline.ingester
        ingester.submit = partial(self._submit, ingester.submit)
        self._server = WebServer(reader, ingester, self._access, self._max_subscribers)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def _submit(self, submit, write):
        """The ingester has no thread here, so a route's write is drained at once."""
        committed = submit(write)
        self.pipeline.drain()
        return committed

    def _stop(self):
        self._server.stop()
        self._thread.join(DEADLINE)
        assert not self._thread.is_alive()


class Actor:
    """Sends one session's events to a pipeline. They are 1 ms apart from `at`, or else at the real time."""

    def __init__(self, pipeline, name, *, at=None, agent=AGENT, **facts):
        self.name = name
        self.ts = at
        self._pipeline, self._agent, self._is_live = pipeline, agent, at is None
        self._count = 0
        self._unsent = [SessionSeen(session=name, **facts)]
        self._is_batching = False

    def __enter__(self):
        """Collects the steps in the block into one batch."""
        self._is_batching = True
        return self

    def __exit__(self, *_):
        self._is_batching = False
        self.tell()

    @property
    def id(self):
        with self._pipeline.store.reader.transaction() as db:
            return db.execute("SELECT id FROM sessions WHERE native_id = ?", (self.name,)).fetchone()[0]

    def prompt(self, text="go"):
        return self.step(Prompted, text=text)

    def say(self, text):
        return self.step(Said, role="assistant", text=text)

    def call(self, command="make", name="bash"):
        return self.step(CallBegan, name=name, input={"command": command})

    def result(self, key, text="done", status="ok", after=1):
        self.step(CallEnded, key=key, after=after, status=status, result=text)

    def finish(self):
        self.step(TurnEnded)

    def run(self, *commands):
        """A whole run with these calls."""
        self.prompt()
        for command in commands:
            self.result(self.call(command))
        self.finish()
        return self

    def adopt(self, child):
        key = self.call(f"help from {child.name}", "task")
        self.tell(Spawned(session=self.name, key=key, child=child.name))
        return key

    def forget(self):
        request = ask_to_forget(self._pipeline.store.path.parent, self.id)
        real_now = self._pipeline.now
        for lead in (IDLE_MS * 2, 0):  # advance the clock past the next poll for requests
            self._pipeline.drain((real_now or wall_clock()) + lead)
        self._pipeline.now = real_now
        assert not request.exists()

    def step(self, event, *, key=None, after=1, **fields):
        self._count += 1
        self.ts = max((self.ts or 0) + after, wall_clock() if self._is_live else 0)
        key = key or f"{self.name}-{self._count}"
        self.tell(event(session=self.name, key=key, ts=self.ts, **fields))
        return key

    def tell(self, *events):
        self._unsent += events
        if not self._is_batching:
            unsent, self._unsent = self._unsent, []
            self._pipeline.tell(*unsent, agent=self._agent)

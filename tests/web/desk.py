"""A server whose sessions are made of events that the test sends."""

from runfall.clock import wall_clock
from runfall.events import CallEnded, Observed, Printed, ProcessSeen
from runfall.model import Process
from tests.support.served import Actor, Served
from tests.support.stage import SECOND, ago


class Desk(Served):
    def agent(self, title, since=60 * SECOND, **facts):
        """A session that was prompted `since` ago. Its steps follow at once, until `catch_up`."""
        agent = Agent(self.pipeline, title, at=ago(since), title=title, **{"cwd": "/dev/shop", **facts})
        agent.prompt(f"Please: {title}")
        return agent


class Agent(Actor):
    _lead_ms = 0

    def catch_up(self):
        self.ts = wall_clock()

    def finish_now(self, reply="Done"):
        self.catch_up()
        self.say(reply)
        self.finish()

    def leave_running(self, command):
        call = self.call(command)
        self.step(CallEnded, key=call, status="ok", task=command)
        return call

    def prints(self, call, text, at=None):
        self._report(Printed(session=self.name, key=call, ts=at or wall_clock(), text=text))

    def observed(self, call, activity, detail=None, **fields):
        self._report(Observed(session=self.name, key=call, activity=activity, detail=detail, **fields))

    def seen(self, alive=True, **fields):
        process = Process(pid=4321, alive=alive, tty="/dev/pts/7", **fields)
        self.tell(ProcessSeen(session=self.name, ts=wall_clock(), process=process))

    def _report(self, event):
        """A call's progress changes at most once a second, so the pipeline's clock skips one."""
        self.tell(event)
        self._lead_ms += SECOND
        self._pipeline.drain(wall_clock() + self._lead_ms)
        self._pipeline.now = None

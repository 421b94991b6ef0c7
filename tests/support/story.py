"""Shorthand for building events. Times are seconds after `START`."""

from runfall import events
from runfall.clock import wall_clock

START = wall_clock() // 1000 * 1000 + 3_600_000  # later than any store that a test creates


def at(seconds):
    return START + round(seconds * 1000)


class Story:
    """Makes the events of one session. A call's key is given; any other event's key comes from its time."""

    def __init__(self, session="main"):
        self.session = session

    def seen(self, **facts):
        return events.SessionSeen(session=self.session, **facts)

    def prompt(self, seconds, text="Do it", **more):
        return events.Prompted(session=self.session, key=f"p{seconds}", ts=at(seconds), text=text, **more)

    def wake(self, seconds, task=None):
        return events.Woke(session=self.session, key=f"w{seconds}", ts=at(seconds), task=task)

    def say(self, seconds, text="Done.", role="assistant"):
        return events.Said(session=self.session, key=f"s{seconds}", ts=at(seconds), role=role, text=text)

    def end(self, seconds, status="ok", certain=True):
        return events.TurnEnded(
            session=self.session, key=f"e{seconds}", ts=at(seconds), status=status, certain=certain
        )

    def spend(self, seconds, output, **more):
        return events.Spent(
            session=self.session, key=f"u{seconds}", ts=at(seconds), output_tokens=output, **more
        )

    def call(self, seconds, key, name="bash", **more):
        more.setdefault("input", {"command": key})
        return events.CallBegan(session=self.session, key=key, ts=at(seconds), name=name, **more)

    def result(self, seconds, key, status="ok", **more):
        return events.CallEnded(session=self.session, key=key, ts=at(seconds), status=status, **more)

    def whole_call(self, start, end, key, name="bash", status="ok", **more):
        return self.call(start, key, name, **more), self.result(end, key, status)

    def spawn(self, key, **link):
        return events.Spawned(session=self.session, key=key, **link)

    def task_ended(self, seconds, task, status="ok"):
        return events.TaskEnded(session=self.session, task=task, ts=at(seconds), status=status)

    def presence(self, seconds, state, **more):
        return events.Presence(session=self.session, ts=at(seconds), state=state, **more)


def named(pipeline, native_id="main"):
    return next(session for session in pipeline.export() if session["native_id"] == native_id)


def calls(session):
    return {call["native_id"]: call for run in session["runs"] for call in run["tool_calls"]}


def outline(session):
    """Each run as its prompt and the ids of its calls."""
    return [
        (run["user_prompt"], [call["native_id"] for call in run["tool_calls"]]) for run in session["runs"]
    ]

"""Random sets of events of every type. Keys and times come from small pools, so that they collide."""

import random

from msgspec.structs import replace

from runfall import events
from runfall.model import Process
from tests.support.story import at

SESSIONS = ("a", "b", "c")  # a session's parent or origin is always an earlier one
LAST_SECOND = 40


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._sessions = SESSIONS[: self._random.randint(1, len(SESSIONS))]
        self._seconds = self._random.sample(range(LAST_SECOND), self._random.choice([4, 12, 30]))

    def generate(self):
        weights = [2, 4, 2, 3, 3, 2, 5, 5, 1, 1, 2, 1, 1, 2, 1, 2, 1, 1, 1, 1]
        kinds = self._random.choices(list(self.MAKERS), weights, k=self._random.choice([6, 15, 40]))
        made = [self._event(kind) for kind in kinds]
        return made + self._fork_of(made)

    def _event(self, kind):
        session = self._pick(*self._sessions)
        return kind(session=session, **self.MAKERS[kind](self, session))

    def _fork_of(self, made):
        """Sometimes another session has copies of the first one's records."""
        if self._pick(True, False):
            return []
        until, fork = self._ts(), "fork"
        shared = (each for each in made if each.session == "a" and isinstance(each, events.Placed))
        own = [events.Prompted(session=fork, key="own", ts=self._ts(), text="My way")]
        return own + [replace(each, session=fork) for each in shared if each.ts <= until]

    def _pick(self, *values):
        return self._random.choice(values)

    def _ts(self):
        return at(self._pick(*self._seconds))

    def _place(self):
        return events.place_at(self._ts(), self._pick(0, 1))

    def _placed(self, *keys):
        ts = self._ts()
        place = self._pick(None, None, events.place_at(ts, 1), self._place())
        return {"key": self._pick(*keys), "ts": ts, "place": place}

    def _turn(self):
        return self._placed("t1", "t2", "t3", "t4")

    def _call(self):
        return {**self._placed("c1", "c2", "c3", "c4"), "timing": self._pick(*events.Timing)}

    def _task(self):
        return self._pick(None, "job1", "job2")

    def _seen(self, session):
        earlier = self._sessions[: self._sessions.index(session)]
        return {
            "place": self._place(),
            "title": self._pick(None, "One", "Two"),
            "model": self._pick(None, "small", "large"),
            "cost_usd": self._pick(None, 1.0, 2.5),
            "created_ts": self._pick(None, self._ts()),
            "updated_ts": self._pick(None, self._ts()),
            "parent": self._pick(None, None, *earlier),
            "token": self._pick(None, "k1", "k2") if session == "c" else None,
            "copied_from": self._pick(None, None, None, *earlier),
            "listed": self._pick(False, True),
        }

    def _began(self, _):
        return {
            **self._call(),
            "name": self._pick("bash", "read", "Task"),
            "input": self._pick(None, {"command": "ls"}, {"command": "make all"}),
            "exec_ts": self._pick(None, self._ts()),
            "reply_place": self._pick(None, self._place()),
            "asks_person": self._pick(False, False, False, True),
        }

    def _ended(self, _):
        return {
            **self._call(),
            "status": self._pick("ok", "ok", "error", "denied", "interrupted"),
            "result": self._pick(None, "yes", "no!", "longer"),
            "exit_code": self._pick(None, 0, 1),
            "name": self._pick(None, "bash"),
            "duration_ms": self._pick(None, None, 2000),
            "is_answer": self._pick(False, False, True),
            "waited": self._pick(False, False, True),
            "task": self._task(),
        }

    def _spawned(self, session):
        later = self._sessions[self._sessions.index(session) + 1 :]
        token = self._pick(None, "k1", "k2") if later else None
        child, several = self._pick(None, *later), self._pick(False, False, True)
        return {"key": self._call()["key"], "child": child, "token": token, "several": several}

    def _status(self):
        return self._pick("ok", "error", "interrupted")

    MAKERS = {  # noqa: RUF012
        events.SessionSeen: _seen,
        events.Prompted: lambda self, session: {
            **self._turn(),
            "text": self._pick("Go", "Go", "Go on") + f", {session}",
            "ordinal": self._pick(None, 1, 2),
        },
        events.Woke: lambda self, _: {**self._turn(), "task": self._task()},
        events.Said: lambda self, _: {
            **self._placed("s1", "s2", "s3", "t1"),
            "role": self._pick("user", "assistant", "thinking", "system"),
            "text": self._pick("Hm", "Ho", "Done."),
        },
        events.TurnEnded: lambda self, _: {
            **self._placed("e1", "e2", "e3"),
            "status": self._status(),
            "certain": self._pick(True, False),
            "error": self._pick(None, "Overloaded", "No quota"),
        },
        events.Spent: lambda self, _: {
            **self._placed("u1", "u2"),
            "input_tokens": self._pick(1, 100),
            "output_tokens": self._pick(5, 40),
            "cost_usd": self._pick(None, 0.1),
        },
        events.CallBegan: _began,
        events.CallEnded: _ended,
        events.CallAbandoned: lambda self, _: {"key": self._call()["key"]},
        events.TaskEnded: lambda self, _: {
            "task": self._pick("job1", "job2"),
            "ts": self._ts(),
            "certain": self._pick(True, False),
            "status": self._status(),
        },
        events.Spawned: _spawned,
        events.Undone: lambda self, _: {
            "key": self._turn()["key"],
            "undone": self._pick(True, False),
            "place": self._place(),
        },
        events.Rewound: lambda self, _: {"ordinal": self._pick(1, 2), "ts": self._ts()},
        events.Presence: lambda self, _: {
            "ts": self._ts(),
            "state": self._pick("busy", "waiting", "waiting", "idle", "gone", "unknown", "unreachable"),
            "watched": self._pick(True, False),
        },
        events.ProcessSeen: lambda self, _: {
            "ts": self._ts(),
            "process": Process(pid=self._pick(7, 8), alive=self._pick(False, None)),
        },
        events.Waited: lambda self, _: {
            "key": self._call()["key"],
            "ts": self._ts(),
            "end_ts": self._pick(None, self._ts()),
            "ground": self._pick("recorded", "observed", "inferred"),
            "nth": self._pick(0, 0, 1, 2),
        },
        events.Printed: lambda self, _: {
            "key": self._call()["key"],
            "ts": self._ts(),
            "text": self._pick("a", "b"),
        },
        events.Observed: lambda self, _: {"key": self._call()["key"], "activity": "busy"},
        events.RequestFailed: lambda self, _: {**self._placed("f1", "f2"), "attempt": self._pick(None, 1, 2)},
        events.ReplyBegan: lambda self, _: self._placed("b1", "b2"),
    }

"""A run's turns, marks and calls become its row."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from runfall.events import Outcome
from runfall.model import Call, Run
from runfall.timeline import time_spent
from runfall.timeline.evidence import Evidence
from runfall.timeline.facts import End, Text, Turn
from runfall.timeline.records import NEVER, RunRecord, SessionRecord
from runfall.timeline.time_spent import Span
from runfall.timeline.turns import turns_of
from runfall.timeline.waits import waits_of
from runfall.timeline.workspace import Workspace

SILENCE_MS = 10_000  # after text that may or may not end the turn
IDLE_LEAD_MS = 2_000  # a process says "idle" before its last lines are on disk
ECHO_MS = 30_000  # an end that comes later than this after the first is not this turn's
_FAR_FUTURE = 2**62
_GRAVITY = ("ok", "error", "interrupted")

_began, _exec_ts, _end_ts = attrgetter("start_ts", "index"), attrgetter("exec_ts"), attrgetter("end_ts")


@dataclass(slots=True)
class Activity:
    """The times at which something happened in a run."""

    turns: list[Turn]
    calls: list[Call]
    prompted: bool
    spoke: bool
    starts: list[int]  # of work that the end of a turn must follow
    moments: list[int]
    ends: list[End]
    ends_after_calls: list[End]

    @classmethod
    def of(cls, session: SessionRecord, run: RunRecord) -> "Activity":
        turns, marks = turns_of(session, run), run.facts.marks
        calls = [call.row for call in run.calls.values() if call.row]
        texts = [mark for mark in marks.values() if type(mark) is Text]
        speech = [text.ts for text in texts if text.role in ("assistant", "thinking")]
        prompted = run.facts.prompt_mark in marks
        own_turns = [turn.ts for turn in turns if turn.place >= 0 and (prompted or not turn.prompted)]
        starts = own_turns + speech + [call.start_ts for call in calls]
        moments = starts + [text.ts for text in texts if text.role == "user"]
        moments += filter(None, chain(map(_exec_ts, calls), map(_end_ts, calls)))
        ends = [mark for mark in marks.values() if type(mark) is End]
        last_call = max(map(_began, calls), default=NEVER)
        late_ends = [end for end in ends if (end.ts, end.place) >= last_call]
        return cls(turns, calls, prompted, bool(speech or calls), starts, moments, ends, late_ends)

    def final_ends(self) -> list[End]:
        last_start = max(self.starts)
        ends = [end for end in self.ends_after_calls if end.certain and end.ts >= last_start]
        first_ts = min((end.ts for end in ends), default=0)
        return [end for end in ends if end.ts <= first_ts + ECHO_MS]


def derive(space: Workspace, session: SessionRecord, run: RunRecord, evidence: Evidence) -> Run | None:
    activity = Activity.of(session, run)
    if not activity.turns or not (activity.prompted or activity.spoke):
        return None
    calls, final_ends = activity.calls, activity.final_ends()
    outcome = _outcome(space, session, activity, final_ends, evidence)
    helpers = [call.background for call in calls if call.background and call.family == "subagent"]
    is_open = any(call.status == "open" for call in calls) or any(each.status == "open" for each in helpers)
    status = "open" if is_open or outcome is None else outcome

    own_moments = activity.moments + [end.ts for end in final_ends]
    span = min(activity.starts), max(own_moments + [each.end_ts for each in helpers if each.end_ts])
    waits = waits_of(run, calls, None if status == "open" else span[1])
    rests = _rests(activity, own_moments, is_over=outcome is not None) if helpers else []
    return Run(
        id=run.id,
        session_id=session.id,
        idx=run.row.idx if run.row else 0,
        trigger="prompt" if activity.turns[0].prompted else "wake",
        user_prompt=run.facts.prompt,
        start_ts=span[0],
        end_ts=span[1],
        status=status,
        undone=run.facts.undone or session.was_rewound(activity.turns[0]),
        call_count=len(calls),
        waits=waits,
        time=time_spent.split(span, waits, calls, rests),
    )


def _outcome(
    space: Workspace, session: SessionRecord, activity: Activity, final_ends: list[End], evidence: Evidence
) -> Outcome | None:
    """How the run's last turn ended, or `None` while it goes on."""
    if final_ends:
        return max((end.status for end in final_ends), key=_GRAVITY.index)
    last_ts = max(activity.moments)
    likely = next((end.status for end in activity.ends_after_calls if end.ts >= last_ts), None)
    if outside := evidence.ending_after(max(activity.starts)):
        return likely or outside.status
    if _is_followed(session, activity.turns[-1]):
        cut_short = any(call.end_ts is None for call in activity.calls) or not activity.spoke
        return likely or ("interrupted" if cut_short else "ok")

    process = session.facts.process
    if process.state == "idle" and process.ts >= max(activity.starts):
        due_ts, likely = process.ts + IDLE_LEAD_MS, likely or "interrupted"
    elif likely and not (process.state == "busy" and session.id in space.alive):
        due_ts = last_ts + SILENCE_MS
    else:
        return None
    if space.step.now >= due_ts:
        return likely
    space.wake_at(session, due_ts)
    return None


def _is_followed(session: SessionRecord, turn: Turn) -> bool:
    return session.turns[-1] is not turn


def _rests(activity: Activity, moments: list[int], *, is_over: bool) -> list[Span]:
    """From the last activity of each turn to the start of the next."""
    moments = sorted(moments + [end.ts for end in activity.ends])
    wakes = [turn.ts for turn in activity.turns[1:]] + ([_FAR_FUTURE] if is_over else [])
    return [(moments[max(0, bisect_right(moments, ts - 1) - 1)], ts) for ts in wakes]

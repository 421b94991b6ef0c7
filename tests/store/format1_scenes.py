"""Events that leave every kind of fact in a store. The release that wrote format 1 imports this too."""

from unittest import mock

from msgspec.structs import replace

from runfall import events
from tests.support import story

START = 1_790_000_000_000
NOW = START + 100_000

main, child, fork = story.Story(), story.Story("child"), story.Story("fork")


def fixed_clock():
    return mock.patch.object(story, "START", START)


def history(each):
    return [
        each.prompt(1, "Shared"),
        each.say(2, "Hmm", "thinking"),
        each.call(3, "make"),
        each.result(4, "make", result="built"),
        each.say(5),
        each.spend(5, 70, cost_usd=0.5),
        each.end(6),
    ]


def _forked(copy):
    return [
        main.seen(created_ts=story.at(0)),
        *history(main),
        fork.seen(created_ts=story.at(20), copied_from="main"),
        *copy,
        fork.prompt(40, "Its own"),
        fork.say(41),
        fork.end(42),
    ]


def _waits():
    return [
        main.prompt(1),
        main.presence(1, "busy"),
        main.call(2, "first"),
        main.presence(3, "waiting", waiting_for="approval"),
        main.presence(5, "waiting", waiting_for="input"),
        main.presence(7, "busy"),
        main.result(8, "first"),
        main.call(9, "killed"),
        main.presence(10, "gone"),
        main.prompt(20),
        main.call(21, "deploy"),
        main.presence(22, "waiting", waiting_for="approval"),
    ]


def _subagents():
    return [
        main.prompt(1),
        main.call(2, "server"),
        main.result(3, "server", task="t1"),
        main.task_ended(4, "t1", "error"),
        main.call(5, "delegate", "task"),
        main.spawn("delegate", token="job"),
        main.result(6, "delegate", task="t2"),
        main.end(7),
        child.seen(token="job", created_ts=story.at(5)),
        child.prompt(6),
        child.call(8, "look"),
    ]


def _odd():
    return [
        main.seen(key="k", title="Tïtle\0", cwd="/w", git_branch="b", model="m", cost_usd=2, native_id="n"),
        main.say(0, "Before any prompt"),
        main.prompt(1, "Undone", ordinal=0),
        main.result(2, "no start", result="é" * 600_000),
        events.Undone(session="main", key="p1"),
        main.prompt(3, "Rewound", ordinal=1),
        events.Rewound(session="main", ordinal=1, ts=story.at(4)),
        events.Undone(session="main", key="p60"),
        main.prompt(5, "", ordinal=1),
        main.call(6, "abandoned", input=None),
        events.CallAbandoned(session="main", key="abandoned"),
        main.say(7, "Replaced", "thinking"),
        child.seen(parent="never read"),
        child.prompt(8),
    ]


def conflicts():
    """Events that format 1 filed otherwise: keys that recur in a later run, and a task launched twice."""
    said, spent = main.say(2), main.spend(2, 10)
    return [
        main.prompt(1),
        *(said, spent),
        *(main.call(3, "start", "task"), main.result(4, "start", task="t"), main.end(5)),
        main.wake(6, "t"),
        *(main.call(7, "resume", "task"), main.result(8, "resume", task="t"), main.end(9)),
        main.prompt(10),
        *(replace(said, ts=story.at(11), text="Said again"), replace(spent, ts=story.at(11))),
        main.end(12),
    ]


def scenes():
    """Each scene's batches, by name."""
    with fixed_clock():
        restamped = [replace(event, ts=event.ts + 20_000) for event in history(fork)]
        return {
            "plain": [history(main)],
            "fork": [_forked(history(fork))],
            "restamped fork": [_forked(restamped)],
            "waits": [_waits()],
            "subagents": [_subagents()],
            "odd": [_odd()],
            "replaced body": [
                [main.prompt(1), main.say(2, "Short", "thinking")],
                [main.say(2, "Much longer", "thinking")],
            ],
        }

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from runfall.model import TimeSpent
from tests.support.story import START, Story, at, named

main, child, other = Story(), Story("child"), Story("other")


def short_run(story, start, **more):
    return story.prompt(start, f"Step {start}", **more), story.say(start + 10), story.end(start + 10)


def test_a_subagent_adds_its_calls_and_no_time(pipeline, insights):
    pipeline.tell(
        *(
            main.prompt(0),
            *main.whole_call(1, 61, "go", "Task"),
            main.spawn("go", child="child"),
            main.end(62),
        ),
        *(child.prompt(2), *child.whole_call(3, 53, "pytest"), child.end(60)),
    )
    found = insights()
    assert (found.session_count, found.run_count) == (1, 1)
    assert found.time == TimeSpent(model_ms=2000, tools_ms={"subagent": 60_000})
    assert [(each.command, each.total_ms) for each in found.commands] == [("pytest", 50_000)]


def test_a_moment_that_a_background_subagent_shares_with_a_later_run_counts_once(pipeline, insights):
    launch = (main.call(1, "go", "Task"), main.result(2, "go", task="job"), main.spawn("go", child="child"))
    pipeline.tell(main.prompt(0), *launch, main.end(3), *short_run(main, 20))
    pipeline.tell(child.prompt(2), child.say(100), child.end(100))
    assert named(pipeline)["runs"][0]["delegated"] == [{"start_ts": at(3), "end_ts": at(100)}]
    assert insights().time == TimeSpent(model_ms=12_000, tools_ms={"subagent": 88_000})


def test_idle_time_is_the_short_gaps_before_a_persons_prompt(pipeline, insights):
    heartbeat, after_lunch = short_run(main, 200, by_person=False), short_run(main, 210 + 1800)
    pipeline.tell(*short_run(main, 0), *short_run(main, 70), *heartbeat, *after_lunch)
    assert insights().idle_ms == insights(since=at(70)).idle_ms == 60_000
    assert insights(since=at(71)).idle_ms == 0


def test_inferred_waiting_is_told_apart(pipeline, insights):
    asked = main.whole_call(200, 230, "ask", "AskUserQuestion", asks_person=True)
    pipeline.tell(main.prompt(0), *main.whole_call(1, 106, "a", "Edit"), *asked, agent="claude-code")
    found = insights()
    assert (found.time.waiting_ms, found.inferred_waiting_ms) == (130_000, 100_000)
    assert [(each.subject, each.waiting_ms, each.inferred_ms) for each in found.approvals] == [
        ("Edit", 100_000, 100_000),
        ("AskUserQuestion", 30_000, 0),
    ]


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("UTC", {"2025-03-29": 1, "2025-03-30": 1}),
        ("Europe/Paris", {"2025-03-29": 1, "2025-03-31": 1}),  # its clocks went forward in between
        ("Asia/Kolkata", {"2025-03-30": 1, "2025-03-31": 1}),
    ],
)
def test_days_are_the_viewers(pipeline, insights, zone, days):
    for day in (29, 30):
        seconds = datetime(2025, 3, day, 22, 30, tzinfo=UTC).timestamp() - START / 1000
        pipeline.tell(*short_run(main, seconds))
    assert {day.date: day.run_count for day in insights(ZoneInfo(zone)).days} == days


@pytest.mark.parametrize(
    ("wanted", "commands"),
    [
        ({"project": "shop"}, ["make"]),
        ({"project": "/code/shop/"}, ["make"]),
        ({"project": "/code"}, ["ls", "make"]),
        ({"project": "worktree"}, []),
        ({"agent": "codex"}, ["ls"]),
        ({"host": "elsewhere"}, []),
        ({"until": at(50)}, ["make"]),
    ],
)
def test_a_subagent_is_filtered_with_its_parent(pipeline, insights, wanted, commands):
    work = (child.seen(cwd="/tmp/worktree", parent="main"), child.prompt(1), *child.whole_call(2, 3, "make"))
    pipeline.tell(main.seen(cwd="/code/shop"), *short_run(main, 0), *work)
    pipeline.tell(
        other.seen(cwd="/code/shopping"), other.prompt(50), *other.whole_call(51, 60, "ls"), agent="codex"
    )
    assert [each.command for each in insights(**wanted).commands] == commands
    assert insights(agent="codex").choices.projects == ["shop", "shopping"]

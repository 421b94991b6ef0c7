"""An append costs the same in a long run as in a short one. The tests count work, and need no clock."""

import sys
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest

from tests.support.pipeline import Pipeline
from tests.support.story import Story, at

main = Story()
NOW = at(20_000)


class Work(NamedTuple):
    python_lines: int
    sqlite_steps: int
    rows_written: int


def finished_calls(count):
    for n in range(count):
        yield from main.whole_call(n + 1, n + 1.5, f"c{n}", status="error" if n % 7 else "ok")
        yield from (main.say(n + 1.6), main.spend(n + 1.6, 10))


def approvals(count):
    for n in range(count):
        yield main.call(n + 1, f"c{n}", exec_ts=at(n + 1.4))
        yield from (main.presence(n + 1.1, "waiting"), main.presence(n + 1.4, "busy"))
        yield main.result(n + 1.5, f"c{n}", waited=True)


def subagents(count):
    for n in range(count):
        child = Story(f"child{n}")
        yield from (main.call(n + 1, f"c{n}", "Task"), main.spawn(f"c{n}", child=child.session))
        yield from (child.prompt(n + 1.1), *child.whole_call(n + 1.2, n + 1.3, "a"), child.end(n + 1.4))
        yield main.result(n + 1.5, f"c{n}")


def background_subagents(count):
    for n in range(count):
        child = Story(f"child{n}")
        yield from (main.call(n + 1, f"c{n}", "Task"), main.spawn(f"c{n}", child=child.session))
        yield from (main.result(n + 1.1, f"c{n}", task=f"t{n}"), main.end(n + 1.2))
        yield from (child.prompt(n + 1.1), child.say(n + 1.3), child.end(n + 1.4))
        yield from (main.task_ended(n + 1.5, f"t{n}"), main.wake(n + 1.5, f"t{n}"))


def work_of(pipeline, events):
    db, lines, steps = pipeline.store._db, [], []

    def trace(_frame, event, _arg):
        lines.append(event)
        return trace

    written, tracer = db.total_changes, sys.gettrace()
    db.set_progress_handler(lambda: steps.append(1), 1)
    sys.settrace(trace)
    try:
        for event in events:
            pipeline.tell(event)
    finally:
        sys.settrace(tracer)
        db.set_progress_handler(None, 0)
    return Work(lines.count("line") - len(steps), len(steps), db.total_changes - written)


def append_after(history):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=NOW) as pipeline:
        pipeline.tell(main.prompt(0), *history)
        pipeline.tell(*main.whole_call(19_000, 19_001, "warm-up")).tell(main.say(19_002))
        assert pipeline.export()[0]["run_count"] == 1
        appended = (*main.whole_call(19_010, 19_011, "new"), main.say(19_012), main.spend(19_012, 5))
        return work_of(pipeline, appended)


@pytest.mark.parametrize(
    ("history", "count"),
    [(finished_calls, 5_000), (approvals, 500), (subagents, 300), (background_subagents, 300)],
)
def test_an_append_does_as_much_work_in_a_long_run_as_in_a_short_one(history, count):
    short, long = append_after(history(5)), append_after(history(count))
    assert min(short) > 0
    assert long.python_lines <= 1.1 * short.python_lines
    assert long.sqlite_steps <= 1.1 * short.sqlite_steps
    assert long.rows_written == short.rows_written


def queries_for_another_subagent(count):
    def subagent(n):
        child = Story(f"child{n}")
        return child.seen(token="flow"), child.prompt(n + 2), child.say(n + 2.1), child.end(n + 2.2)

    with TemporaryDirectory() as scratch, Pipeline(scratch, now=NOW) as pipeline:
        pipeline.tell(main.prompt(0), main.call(1, "go"), main.spawn("go", token="flow", several=True))
        pipeline.tell(*(event for n in range(count) for event in subagent(n))).restart().drain()
        statements = []
        pipeline.store._db.set_trace_callback(statements.append)
        pipeline.tell(*subagent(count))
        assert sum(bool(each["parent_call_id"]) for each in pipeline.export()) == count + 1
        return len(statements)


def test_a_new_subagent_of_a_workflow_does_not_load_all_the_others():
    assert queries_for_another_subagent(200) <= 2 * queries_for_another_subagent(10)

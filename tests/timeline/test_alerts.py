import pytest

from tests.support.story import Story, at, calls, named

main, child = Story(), Story("child")


def raised(pipeline):
    """Each alert in force, as its kind and the call that it names."""
    keys = {call["id"]: key for session in pipeline.export() for key, call in calls(session).items()}
    return [(alert.kind, keys.get(alert.call_id)) for alert in pipeline.alerts()]


def attempts(*statuses, name="bash", start=1):
    return [
        event
        for n, status in enumerate(statuses, start)
        for event in main.whole_call(n, n + 0.5, f"c{n}", name, status, input={"command": "make"})
    ]


def test_a_call_is_stuck_after_five_minutes_until_it_ends(pipeline):
    assert raised(pipeline.tell(main.prompt(0), main.call(1, "a"), now=at(300))) == []
    assert raised(pipeline.drain(at(301))) == [("stuck", "a")]
    assert pipeline.alerts()[0].text == "Running for over 5m, going by the clock alone: bash a"
    assert raised(pipeline.tell(main.result(400, "a"), now=at(400))) == []


def test_no_alert_outlives_its_session(pipeline):
    assert raised(pipeline.tell(main.prompt(0), main.call(1, "a"), now=at(600))) == [("stuck", "a")]
    assert raised(pipeline.drain(at(8000))) == []


def test_a_call_that_is_usually_slow_gets_three_times_as_long(pipeline):
    earlier = Story("earlier")
    for n, length in enumerate([190, 200, 900]):
        pipeline.tell(
            earlier.seen(cwd="/shop"),
            *earlier.whole_call(1000 * n - 4000, 1000 * n - 4000 + length, f"c{n}", input="make"),
        )
    pipeline.tell(
        earlier.end(-900),
        main.seen(cwd="/shop"),
        main.prompt(0),
        main.call(0, "a", input="make"),
        now=at(599),
    )
    assert (calls(named(pipeline))["a"]["usual_ms"], raised(pipeline)) == (200_000, [])
    assert (
        pipeline.drain(at(600)).alerts()[0].text
        == "Running for over 10m, usually 3m 20s, going by the clock alone: bash make"
    )


def test_two_earlier_runs_or_another_projects_say_nothing_of_the_usual(pipeline):
    pipeline.tell(main.seen(cwd="/shop"), *attempts("ok", "ok"), main.call(9, "a", input={"command": "make"}))
    assert calls(named(pipeline))["a"]["usual_ms"] is None
    pipeline.tell(
        *attempts("ok", start=3), child.seen(cwd="/docs"), child.call(9, "b", input={"command": "make"})
    )
    assert [
        calls(named(pipeline, name))[key]["usual_ms"] for name, key in [("main", "a"), ("child", "b")]
    ] == [500, None]


def test_only_the_innermost_call_is_named(pipeline):
    pipeline.tell(
        main.prompt(0), main.call(1, "go", "Task"), main.spawn("go", child="child"), child.prompt(2)
    )
    pipeline.tell(child.call(3, "script"), child.call(4, "inner", parent_key="script"), now=at(400))
    assert raised(pipeline) == [("stuck", "inner")]


def test_a_subagent_that_keeps_working_is_not_stuck_and_a_silent_one_is(pipeline):
    pipeline.tell(
        main.prompt(0), main.call(1, "go", "Task"), main.spawn("go", child="child"), child.prompt(2)
    )
    assert raised(pipeline.tell(*child.whole_call(390, 395, "a"), now=at(400))) == []
    assert raised(pipeline.drain(at(700))) == [("stuck", "go")]


def test_background_work_and_calls_in_the_queue_are_not_stuck(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "serve"), main.result(2, "serve", task="t"))
    pipeline.tell(main.call(3, "running", exec_ts=at(3)), main.call(3.1, "queued"), now=at(900))
    assert raised(pipeline) == [("stuck", "running")]


def test_a_waiting_call_is_not_stuck_and_its_clock_starts_at_the_approval(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"), main.presence(1, "waiting"), now=at(900))
    assert raised(pipeline) == [("waiting", "a")]
    assert raised(pipeline.tell(main.presence(900, "busy"), now=at(1000))) == []


def test_a_subagents_permission_prompt_names_its_call(pipeline):
    pipeline.tell(
        main.prompt(0), main.call(1, "go", "Task"), main.spawn("go", child="child"), child.call(2, "a")
    )
    assert raised(pipeline.tell(main.presence(2, "waiting"), now=at(900))) == [("waiting", "a")]


def test_a_question_that_the_process_confirms_is_one_alert(pipeline):
    (first,) = pipeline.tell(main.prompt(0), main.call(1, "q", "ask", asks_person=True)).alerts()
    assert [alert.id for alert in pipeline.tell(main.presence(1.3, "waiting")).alerts()] == [first.id]


def test_a_loop_is_one_alert_on_its_latest_call_until_the_call_succeeds(pipeline):
    assert raised(pipeline.tell(main.prompt(0), *attempts("error", "error"))) == []
    (first,) = pipeline.tell(*attempts("error", start=3)).alerts()
    assert raised(pipeline.tell(*attempts("error", start=4))) == [("loop", "c4")]
    assert [(alert.id, alert.failures) for alert in pipeline.alerts()] == [(first.id, 4)]
    assert raised(pipeline.tell(*attempts("ok", start=5))) == []


def test_a_successful_write_between_failures_is_no_loop(pipeline):
    pipeline.tell(main.prompt(0), *attempts("error", "error"), *attempts("ok", name="edit", start=3))
    assert raised(pipeline.tell(*attempts("error", start=4))) == []


def test_nothing_is_raised_from_a_file_that_is_still_being_read(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"), stream="file", caught_up=False, now=at(900))
    assert raised(pipeline) == []
    assert raised(pipeline.tell(stream="file")) == [("stuck", "a")]


def test_nothing_is_stuck_until_the_history_that_may_explain_it_has_been_read(pipeline):
    pipeline.queue(main.prompt(0), main.call(1, "go", "Task"), main.call(1, "a"))
    pipeline.tell(main.spawn("go", child="child"), child.prompt(2), child.call(890, "b"), now=at(900))
    assert raised(pipeline) == [("stuck", "a")]
    with pipeline.store.reader.transaction() as db:
        assert db.execute("SELECT count(*) FROM alerts").fetchone() == (1,)

    in_force = pipeline.alerts()
    assert pipeline.restart().tell(child.result(895, "b")).alerts() == in_force


def test_a_question_is_not_raised_again_between_its_answer_and_its_result(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "q", "ask", asks_person=True), main.presence(1.3, "waiting"))
    pipeline.tell(main.presence(9, "busy"))
    assert (named(pipeline)["state"], raised(pipeline)) == ("working", [])


@pytest.mark.parametrize(
    ("name", "inputs", "is_loop"),
    [
        ("bash", [{"command": "make", "description": word} for word in ("Build", "Retry", "Again")], True),
        ("exec_command", [{"cmd": "make", "workdir": folder} for folder in "abc"], False),
        ("write_stdin", [{"session_id": number, "chars": ""} for number in range(3)], False),
        ("grep", [{"pattern": "x", "path": "y"}] * 2 + [{"path": "y", "pattern": "x"}], True),
    ],
)
def test_a_loop_needs_the_same_input_however_it_is_worded(pipeline, name, inputs, is_loop):
    for n, each in enumerate(inputs):
        pipeline.tell(*main.whole_call(n, n + 0.5, f"c{n}", name, "error", input=each))
    assert raised(pipeline) == ([("loop", "c2")] if is_loop else [])

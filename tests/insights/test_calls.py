from runfall.insights.calls import Approval, CallsFilter, CommandTotals, matching
from tests.support.story import Story, at

main = Story()


def command(start, end, key, line, status="ok"):
    return main.whole_call(start, end, key, "Bash", status, input={"command": line})


def listed(pipeline, **wanted):
    with pipeline.store.reader.transaction() as db:
        calls, count = matching(db, CallsFilter(**wanted))
    return [call.native_id for call in calls], count


def test_a_command_counts_without_its_waiting_and_leads_to_its_calls(pipeline, insights):
    pipeline.tell(
        main.prompt(0),
        *command(1, 11, "quick", "npm test"),
        *command(20, 50, "slow", "cd api && CI=1 npm test -- cart | tail", "error"),
        *command(60, 160, "refused", "npm test", "denied"),
        *command(170, 171, "other", "ls"),
        agent="claude-code",
    )
    assert insights().commands[0] == CommandTotals(
        command="npm test", count=3, failures=1, total_ms=40_000, median_ms=20_000, waiting_ms=100_000
    )
    assert insights().approvals == [
        Approval(subject="npm test", count=1, denied=1, waiting_ms=100_000, inferred_ms=100_000)
    ]
    assert listed(pipeline, command="npm test") == (["slow", "quick", "refused"], 3)
    assert listed(pipeline, command="npm test", only="failed") == (["slow"], 1)
    assert listed(pipeline, approval="npm test") == (["refused"], 1)
    assert listed(pipeline, family="shell", limit=1) == (["slow"], 4)
    assert listed(pipeline, since=at(1)) == ([], 0)


def test_background_work_counts_once_with_its_outcome_and_length(pipeline, insights):
    poll = main.whole_call(5, 90, "poll", input={"command": "make"}, polls="job")
    launch = main.call(1, "make"), main.result(2, "make", task="job")
    pipeline.tell(main.prompt(0), *launch, *poll, main.task_ended(91, "job", "error"))
    assert insights().commands == [
        CommandTotals(command="make", count=1, failures=1, total_ms=90_000, median_ms=90_000, waiting_ms=0)
    ]

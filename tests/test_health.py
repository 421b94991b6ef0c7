from runfall.health import MAX_PROBLEMS, Health, ProblemError
from runfall.source import Problem


def problem(where="a.jsonl", count=1):
    return Problem(where=where, cause="It is torn.", fix="Copy it again.", count=count)


def health():
    return Health("acme:/logs", "/logs", "acme")


def test_without_problems_the_status_is_the_callers_own():
    status = health().status("indexing", "3 files.")
    assert (status.name, status.agent, status.location) == ("acme:/logs", "acme", "/logs")
    assert (status.state, status.detail, status.fix, status.problems) == ("indexing", "3 files.", None, [])


def test_skipped_records_add_up_and_can_be_replaced_or_cleared():
    mine = health()
    mine.skip("a", problem(count=2))
    mine.skip("a", problem())
    mine.set_skipped("b", [problem("b.jsonl", 9)])
    mine.set_skipped("b", [problem("b.jsonl", 1000)])
    status = mine.status()
    assert (status.state, status.detail) == ("warning", "1,003 skipped. It is torn.")
    assert [each.count for each in status.problems] == [3, 1000]
    mine.clear("a")
    mine.clear("b")
    assert mine.status() == health().status()


def test_blocked_parts_come_first_and_are_counted_beyond_those_shown():
    mine = health()
    mine.skip("torn", problem())
    for nth in range(MAX_PROBLEMS + 10):
        mine.block(nth, problem(f"{nth}.jsonl"))
    status = mine.status(readable=False)
    assert (status.state, status.detail) == ("error", "Cannot read 0.jsonl and 59 more. It is torn.")
    assert (len(status.problems), status.skipped, status.fix) == (MAX_PROBLEMS, 1, "Copy it again.")


def test_the_callers_detail_is_kept_beside_problems():
    mine = health()
    mine.skip("a", problem())
    status = mine.status("ok", "Connected.")
    assert (status.state, status.detail, status.fix) == ("warning", "Connected.", None)


def test_a_failure_overrides_all_else_until_it_ends():
    mine = health()
    mine.failure = ProblemError("The login was refused.", "Check the token.")
    status = mine.status("ok", "Connected.")
    assert (status.state, status.detail, status.fix) == (
        "error",
        "The login was refused.",
        "Check the token.",
    )
    mine.failure = ProblemError("The connection was lost.", "Wait.", transient=True)
    assert mine.status().state == "connecting"
    mine.failure = None
    assert mine.status().state == "ok"

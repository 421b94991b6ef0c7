import json

import pytest
from click.testing import CliRunner

from runfall.cli import main
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.outputs.notify import Notifier
from tests.support.server import Server, wait_for
from tests.support.story import Story, at
from tests.timeline.test_conflicts import BOTH_AT_WORK, one, two, write

story = Story()


def notes(inbox):
    return [json.loads(body) for _, _, body in inbox.posts]


def notifier(pipeline, inbox, **options):
    return Notifier(f"json://{inbox.address}/hook", pipeline.store.path.parent, "http://page/", **options)


def test_an_alert_is_sent_once_though_it_changes_and_runfall_restarts(pipeline, inbox):
    for n in range(1, 6):
        pipeline.tell(story.prompt(0), *story.whole_call(n, n, f"c{n}", status="error", input="make"))
        notifier(pipeline, inbox).deliver(pipeline.store.reader)
    assert [note["title"] for note in notes(inbox)] == ["Keeps failing: Do it"]


def test_transcript_text_pings_nobody_and_links_nowhere(pipeline, inbox):
    hostile = "@everyone <!channel> [x](http://evil.test) <http://evil.test|y> \x1b[2J"
    pipeline.tell(story.prompt(0, hostile), story.call(1, "a", input=hostile), now=at(400))
    notifier(pipeline, inbox).deliver(pipeline.store.reader)
    (note,) = notes(inbox)
    for text in (note["title"], note["message"]):
        assert "everyone" in text
        assert [each for each in ("@everyone", "<!", "](", "<http", "\x1b") if each in text] == []


def test_a_service_that_is_down_is_reported_delays_nothing_and_is_told_later(tmp_path, inbox):
    session = ClaudeCodeWriter(tmp_path / "agent", cwd="/infra", title="Rotate the keys")
    session.prompt("Rotate them")
    inbox.status = 503
    with Server(
        tmp_path, "--claude-code", tmp_path / "agent", "--notify", f"json://{inbox.address}/s3cret"
    ) as server:
        session.ask(Shell("kubectl apply"))
        wait_for(lambda: [each for each in server.get("/api/status")["sources"] if each["name"] == "notify"])
        assert "s3cret" not in server.request("/api/status").text + server.output
        (alert,) = server.get("/api/alerts")["alerts"]

        inbox.status = 200
        (note,) = wait_for(lambda: notes(inbox))
    assert note["title"] == "Needs you: Rotate the keys"
    assert "kubectl apply" in note["message"]
    assert note["message"].endswith(
        f"{server.url}/#/sessions/{alert['session_id']}/monitor?call={alert['call_id']}"
    )


def test_an_unknown_service_is_refused_without_being_quoted():
    result = CliRunner().invoke(main, ["--notify", "nothing://s3cret"])
    assert (result.exit_code, "Write it like" in result.output, "s3cret" in result.output) == (2, True, False)


def test_a_finished_run_names_its_project_and_agent_and_holds_no_secret(pipeline, inbox):
    prompt = story.prompt(0, f"{'Deploy it. ' * 9}ghp_MADEUP{'0' * 30}")  # the title ends inside the token
    reply = story.say(40, "Used PGPASSWORD=MADEUP1")
    pipeline.tell(story.seen(cwd="/src/shop"), prompt, reply, story.end(40), agent="codex", now=at(40))
    notifier(pipeline, inbox).deliver(pipeline.store.reader)
    (note,) = notes(inbox)
    assert note["title"].startswith("Your turn: Deploy it.")
    assert note["message"].splitlines()[:2] == ["Finished: Used PGPASSWORD=[masked]", "shop · Codex"]
    assert "MADEUP" not in note["title"]


@pytest.mark.parametrize(
    ("seconds", "status", "kinds", "count"),
    [(29, "ok", (), 0), (30, "ok", (), 1), (1, "error", (), 1), (40, "ok", ["failed"], 0)],
)
def test_only_the_chosen_kinds_are_sent_and_no_quick_finish(pipeline, inbox, seconds, status, kinds, count):
    pipeline.tell(story.prompt(0), story.say(seconds), story.end(seconds, status), now=at(seconds))
    assert len(pipeline.alerts()) == 1
    notifier(pipeline, inbox, kinds=kinds).deliver(pipeline.store.reader)
    assert len(notes(inbox)) == count


def test_a_conflict_names_the_file_and_the_other_session(pipeline, inbox):
    pipeline.tell(*BOTH_AT_WORK, *write(one, 2), *write(two, 4), now=at(5))
    notifier(pipeline, inbox).deliver(pipeline.store.reader)
    sent = {note["title"]: note["message"] for note in notes(inbox)}
    assert sorted(sent) == ["Conflict: Cart", "Conflict: Tax"]
    assert "/shop/a.py, also written by “Cart”" in sent["Conflict: Tax"]


def test_a_quick_run_that_long_background_work_woke_is_sent(pipeline, inbox):
    pipeline.tell(story.prompt(0), story.call(1, "a"), story.result(2, "a", task="t"), story.end(3))
    pipeline.tell(story.task_ended(90, "t"), story.wake(90, "t"), story.say(91), story.end(91), now=at(91))
    notifier(pipeline, inbox).deliver(pipeline.store.reader)
    assert len(notes(inbox)) == 1


def test_a_delayed_alert_is_sent_once_it_has_lasted(pipeline, inbox):
    pipeline.tell(story.prompt(0), story.say(1), story.end(1, "error"), now=at(1))
    delayed = notifier(pipeline, inbox, after_ms=60_000, clock=lambda: pipeline.now)
    assert (delayed.deliver(pipeline.drain(at(60)).store.reader), notes(inbox)) == (True, [])
    assert (delayed.deliver(pipeline.drain(at(61)).store.reader), len(notes(inbox))) == (False, 1)


@pytest.mark.parametrize(("status", "exit_code"), [(200, 0), (503, 1)])
def test_a_test_says_whether_it_was_taken(inbox, status, exit_code):
    inbox.status = status
    result = CliRunner().invoke(main, ["--notify-test", "--notify", f"json://{inbox.address}/s3cret"])
    assert (result.exit_code, inbox.tries, "s3cret" in result.output) == (exit_code, 1, False)


def test_an_unknown_kind_is_refused_with_the_known_ones():
    result = CliRunner().invoke(main, ["--notify-on", "failed,done"])
    assert (result.exit_code, "finished" in result.output) == (2, True)

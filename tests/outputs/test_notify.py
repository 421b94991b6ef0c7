import json

from click.testing import CliRunner

from runfall.cli import main
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.outputs.notify import Notifier
from tests.support.server import Server, wait_for
from tests.support.story import Story, at

story = Story()


def notes(inbox):
    return [json.loads(body) for _, _, body in inbox.posts]


def notifier(pipeline, inbox):
    return Notifier(f"json://{inbox.address}/hook", pipeline.store.path.parent, "http://page/")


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

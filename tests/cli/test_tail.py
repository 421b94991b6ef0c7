import json

import click
import pytest
from click.testing import CliRunner

from runfall.api.access import Access
from runfall.cli import main
from runfall.cli.tail_lines import Transition, Transitions, as_json, as_text
from tests.support.served import Actor, Served
from tests.support.server import Program, runfall_command
from tests.support.terminal import Terminal

SESSION = {"id": "s", "agent": "some-agent", "cwd": "/home/dev/shop"}
HOSTILE = "a\x1b]0;title\x07b\x9b31m\r\nc\u202ed\x7f"


def call(id="c", status="open", end_ts=None, **more):
    return {
        "id": id,
        "session_id": "s",
        "name": "Bash",
        "summary": "make",
        "start_ts": 1000,
        "status": status,
        "end_ts": end_ts,
        **more,
    }


def frame(type, *calls, now=5000):
    return {"type": type, "more": False, "now": now, "sessions": [SESSION], "calls": list(calls)}


def test_it_follows_filters_and_resumes_by_itself(tmp_path):
    with Served(tmp_path / "data", access=Access(token="secret")) as served:
        session = Actor(served.pipeline, "session").run("finished before")
        session.prompt()
        key = session.call("make")
        command = runfall_command(
            "tail", "--url", f"{served.url}/?token=secret", "--json", "--family", "shell"
        )
        with Program(tmp_path, command) as tail:
            tail.lines(1)
            with served.down():
                session.call("README", "read")
                session.result(key, status="error")
            lines = [json.loads(line) for line in tail.lines(2)]
        assert [(line["summary"], line["status"]) for line in lines] == [("make", "open"), ("make", "error")]
        refused = CliRunner().invoke(main, ["tail", "--url", served.url])
    assert refused.exit_code == 1
    assert "--token" in refused.output


def test_a_password_in_the_url_is_not_printed(served, tmp_path):
    url = served.url.replace("//", "//dev:s3cret@")
    with Terminal(tmp_path, runfall_command("tail", "--url", url)) as tail:
        tail.until(f"Following {served.url.replace('http', 'ws')}/ws")


def test_a_call_is_told_once_for_each_status():
    news = Transitions()

    def told(frame):
        return [(each.row["id"], each.status) for each in news.take(frame)]

    assert told(frame("snapshot", call("old", "ok", 2000), call())) == [("c", "open")]
    assert told(frame("delta", call("old", "ok", 2000), call(exec_ts=1500))) == []
    assert told(frame("delta", call("quick", "ok", 5001))) == [("quick", "ok")]
    after_a_gap = frame(
        "snapshot", call("older", "ok", 10), call("c", "error", 6000), call("new", "ok", 7000)
    )
    assert told(after_a_gap) == [("c", "error"), ("new", "ok")]


@pytest.mark.parametrize(
    ("ms", "shown"), [(3, "3ms"), (2340, "2.3s"), (59_990, "1m00s"), (79_200_000, "22h00m")]
)
def test_a_line_has_the_agent_the_project_the_status_the_length_and_the_call(ms, shown):
    line = click.unstyle(as_text(Transition("call", call(status="ok", end_ts=1000 + ms), SESSION), None))
    assert line.split()[1:] == ["some-agent", "shop", "ok", shown, "Bash", "make"]


def test_a_line_fits_the_terminal():
    assert len(click.unstyle(as_text(Transition("call", call(summary="x" * 300), SESSION), 100))) == 100


def test_control_characters_never_reach_the_terminal():
    hostile = Transition("call", call(name=HOSTILE, summary=HOSTILE), {"agent": HOSTILE, "title": HOSTILE})
    text = as_text(hostile, None, names=True).replace(click.style("open       ", fg="cyan"), "")
    assert text.isprintable()
    assert as_json(hostile).isprintable()
    assert json.loads(as_json(hostile))["summary"] == HOSTILE


def test_background_work_is_told_by_its_own_outcome():
    news = Transitions()
    running, failed = {"status": "open", "end_ts": None}, {"status": "error", "end_ts": 9000}
    rows = [call(), *(call("c", "ok", 1122, background=each) for each in (running, running, failed))]
    lines = [click.unstyle(as_text(each, None)) for row in rows for each in news.take(frame("delta", row))]
    assert [line.split()[3:-2] for line in lines] == [["open"], ["background"], ["error", "8.0s"]]


def test_a_terminal_gets_names_alerts_and_run_ends_and_a_pipe_only_if_it_asks(tmp_path):
    with Served(tmp_path / "data") as served:
        session = Actor(served.pipeline, "session", cwd="/src/shop", title="Mend the till")
        session.prompt()
        key = session.call("make")
        command = runfall_command("tail", "--url", served.url, "--session", "/src/shop")
        (tmp_path / "asks").mkdir()
        with (
            Terminal(tmp_path, command) as terminal,
            Program(tmp_path, command) as pipe,
            Program(tmp_path / "asks", [*command, "--json", "--runs", "--alerts"]) as asks,
        ):
            terminal.until("make"), pipe.lines(1), asks.lines(1)
            session.result(key)
            session.say("All green.")
            session.finish()
            shown = terminal.until("All green.")
            assert [json.loads(line)["type"] for line in asks.lines(4)] == ["call", "call", "run", "alert"]
            session.prompt()
            session.call("last")
            assert [line.split()[-1] for line in pipe.lines(3)] == ["make", "make", "last"]
    assert "Run ended" in shown[-2]
    assert all("Mend the till" in line for line in shown[1:])

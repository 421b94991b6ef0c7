from msgspec.structs import replace

from runfall.events import ProcessSeen
from tests.support.panes import Panes
from tests.support.served import Actor
from tests.support.server import wait_for
from tests.support.terminal import Terminal


def start(served, name, process, **facts):
    actor = Actor(served.pipeline, name, **facts)
    actor.prompt()
    actor.tell(ProcessSeen(session=name, ts=actor.ts, process=process))
    return actor


def test_it_goes_to_the_named_session_or_else_the_most_urgent(served, ask):
    with Panes() as panes:
        done, busy = panes.add("new-window"), panes.add("new-window")
        start(served, "done", done).finish()
        start(served, "busy", busy, cwd="/src/shop")
        assert f"attach -t {busy.tmux_pane}" in ask("jump", "/src/shop").stdout
        assert panes.front() == busy.tmux_pane
        assert ask("jump").exit_code == 0
        assert panes.front() == done.tmux_pane


def test_a_terminal_that_shows_another_tmux_session_is_switched(served, ask, tmp_path):
    with Panes() as panes:
        away = panes.add("new-session", "-s", "away")
        start(served, "main", away)
        with Terminal(tmp_path, ["tmux", "-S", panes.socket, "attach", "-t", "desk"], TERM="xterm"):
            wait_for(lambda: panes.tmux("list-clients"))
            assert "attach" not in ask("jump").stdout
            assert panes.tmux("list-clients", "-F", "#{pane_id}") == away.tmux_pane


def test_without_a_pane_it_gives_the_terminal_and_the_resume_command(served, ask):
    with Panes() as panes:
        start(served, "a1", replace(panes.first, tmux_pane=None), agent="codex")
        result = ask("jump", "a1")
    assert result.exit_code == 1
    assert f"process {panes.first.pid} on {panes.first.tty}" in result.output
    assert "codex resume a1" in result.output

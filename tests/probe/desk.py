"""Real processes that imitate each agent, under the real probe and store. A test tells the records."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from runfall import events
from runfall.clock import wall_clock
from runfall.probe import Probe
from runfall.probe.source import ROUND_MS
from runfall.source import SourceStatus
from tests.support.pipeline import Pipeline
from tests.support.server import scratch_environment, wait_for
from tests.support.story import calls, named

TMUX = {"TMUX": "/run/a,b/tmux.sock,71,0", "TMUX_PANE": "%4"}


class Desk(Pipeline):
    """Its clock runs ahead of the real one by a round at each look, so that no test waits for a timer."""

    def __init__(self, folder, cleanup):
        self.folder, self.cleanup = folder, cleanup
        self.home, self.project = folder / "agent-home", folder / "shop"
        self.home.mkdir()
        self.project.mkdir()
        self.indexing = False
        self.agents = {}  # by name, instead of the installed ones
        super().__init__(folder / "data", now=wall_clock())

    def _sources(self):
        self._agents |= self.agents
        homes = [SourceStatus(name=n, agent=n, location=str(self.home), state="ok") for n in self._agents]
        self.probe = Probe(self.store, self._agents, lambda: (self.indexing, homes))
        return [*super()._sources(), self.probe]

    def skip(self, seconds):
        return self.drain(max(self.now, wall_clock()) + round(seconds * 1000))

    def look(self, seconds):
        for _ in range(round(seconds * 1000 / ROUND_MS)):
            self.skip(ROUND_MS / 1000)
        return self

    def until(self, condition):
        return wait_for(lambda: self.look(0.5) and condition())

    def session(self, name="main"):
        return named(self, name)

    def call(self, key, session="main"):
        return calls(self.session(session))[key]

    def progress(self, key, field, session="main"):
        return (self.call(key, session)["progress"] or {}).get(field)

    def texts(self):
        return [alert.text for alert in self.alerts()]


class Imitation:
    name = program = shell_tool = ""
    command_field = "command"

    def __init__(self, desk, *arguments, session="main", folder=None, terminal=None):
        self.desk, self.session, self.folder = desk, session, folder or desk.project
        program = shutil.copy(Path(__file__).with_name("imitation.py"), desk.folder / self.program)
        self.process = subprocess.Popen(
            [sys.executable, program, *arguments],
            cwd=self.folder,
            env=scratch_environment(desk.folder / "home", **TMUX),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=terminal,
            text=True,
        )
        self.pid, self._count = self.process.pid, 0
        desk.cleanup.enter_context(self.process)
        desk.cleanup.callback(self.kill)
        self.open_session()

    def open_session(self):
        raise NotImplementedError

    def do(self, name, *arguments):
        print(json.dumps([name, arguments], default=str), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def tell(self, kind, key=None, session=None, ts=None, **fields):
        self._count += 1
        ts = ts or wall_clock()
        spot = {
            "key": key or f"{self.pid}-{self._count}",
            "ts": ts,
            "place": events.place_at(ts, self._count),
        }
        self.desk.tell(kind(session=session or self.session, **spot, **fields), agent=self.name)
        return self

    def prompt(self, **more):
        self.desk.tell(events.SessionSeen(session=self.session, cwd=str(self.folder)), agent=self.name)
        return self.tell(events.Prompted, text="Do it", **more)

    def subagent(self, name):
        self.desk.tell(events.SessionSeen(session=name, parent=self.session), agent=self.name)
        return self.tell(events.Prompted, session=name, text="Help")

    def ask(self, key, command, **more):
        """Records a shell call, and starts nothing."""
        return self.tell(
            events.CallBegan, key, name=self.shell_tool, input={self.command_field: command}, **more
        )

    def run(self, key, command, session=None, stdin="null"):
        return self.ask(key, command, session=session).start(key, command, session, stdin)

    def start(self, key, command, session=None, stdin="null"):
        pid = self.do("run", *self.launch(key, command, session or self.session), stdin)
        self.desk.cleanup.callback(kill_group, pid)
        return pid

    def launch(self, key, command, session):
        """The script, the variables and the output file of a call's process."""
        raise NotImplementedError


class ClaudeCode(Imitation):
    name, program, shell_tool = "claude-code", "claude", "Bash"

    def open_session(self):
        start = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[19]
        status = {"pid": self.pid, "sessionId": self.session, "procStart": start}
        (self.desk.home / "sessions").mkdir(exist_ok=True)
        (self.desk.home / f"sessions/{self.pid}.json").write_text(json.dumps(status))

    def launch(self, key, command, session):
        (self.desk.folder / "tasks").mkdir(exist_ok=True)
        script = f"true && eval {shlex.quote(command)} < /dev/null && pwd -P >| /dev/null"
        return (
            script,
            {"CLAUDE_CODE_SESSION_ID": self.session},
            self.desk.folder / f"tasks/{session}-{key}.output",
        )


class Codex(Imitation):
    name, program, shell_tool, command_field = "codex", "codex", "exec_command", "cmd"

    def open_session(self):
        self.lock = self.desk.home / f"thread-writer-locks/{self.session}.lock"
        self.lock.parent.mkdir(exist_ok=True)
        self.do("lock", self.lock)

    def launch(self, key, command, session):
        return command, {"CODEX_TOOL_CALL_ID": key, "CODEX_THREAD_ID": session}, None


class OpenCode1(Imitation):
    name, program, shell_tool = "opencode", "opencode", "bash"

    def open_session(self):
        self.do("open_database", self.desk.home / "opencode.db")

    def launch(self, key, command, session):
        return command, {"OPENCODE_PID": str(self.pid)}, None


class OpenCode2(OpenCode1):
    shell_tool = "shell"

    def __init__(self, desk, **more):
        super().__init__(desk, "serve", "--service", **more)

    def launch(self, key, command, session):
        output = self.desk.home / f"shell/project/sh_{self._count:04}.out"
        output.parent.mkdir(parents=True, exist_ok=True)
        self.do("keep_open", output)
        return f"exec > >(cat >> {output}); {command}", {"OPENCODE_SESSION_ID": session}, None


class Copilot(Imitation):
    name, program, shell_tool = "copilot", "copilot", "bash"

    def open_session(self):
        folder = self.desk.home / "session-state" / self.session
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"inuse.{self.pid}.lock").write_text(str(self.pid))

    def launch(self, key, command, session):
        return command, {"COPILOT_AGENT_SESSION_ID": self.session}, None


class Gemini(Imitation):
    name, program, shell_tool = "gemini", "gemini", "run_shell_command"

    def open_session(self):
        """It is known by its command line alone."""

    def launch(self, key, command, session):
        return f"shopt -u nullglob\n(\n  trap 'jobs -p' EXIT\n{command}\n)\nexit $?", {}, None


class OpenClaw(Imitation):
    """Its commands are children of a second process, the broker."""

    name, program, shell_tool = "openclaw", "openclaw", "exec"

    def open_session(self):
        (self.desk.home / "tmp/openclaw-1000").mkdir(parents=True)
        (self.desk.home / "tmp/openclaw-1000/gateway.state.lock").write_text(json.dumps({"pid": self.pid}))

    def start(self, key, command, session=None, stdin="null"):
        path = 'export PATH="${OPENCLAW_PREPEND_PATH}${PATH:+:$PATH}"; unset OPENCLAW_PREPEND_PATH'
        script = f"if [ -r snapshot ]; then . snapshot; fi\neval {shlex.quote(f'{path}; {command}')}"
        broker = self.desk.folder / "spawn-broker"
        broker.write_text('setsid bash --norc -c "$SCRIPT" & trap "kill -- -$!" EXIT; wait')
        pid = self.do("run", f"exec bash {broker}", {"SCRIPT": script})
        self.desk.cleanup.callback(kill_group, pid, signal.SIGTERM)


def kill_group(pid, how=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.killpg(pid, how)

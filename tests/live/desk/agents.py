"""One adapter for each agent at the desk. Each is set up to ask before `touch`, and to allow all else."""

import json
from contextlib import contextmanager

from tests.live import claw
from tests.live import test_claude_code as claude_code
from tests.live import test_codex as codex
from tests.live import test_copilot as copilot
from tests.live import test_gemini as gemini
from tests.live import test_openclaw as openclaw
from tests.live import test_opencode as opencode
from tests.live import test_pi as pi
from tests.live.models import Call, ChatModel, GeminiModel, MessagesModel, ResponsesModel

QUESTION = "Which fruit shall we stock?"
OPTIONS = [{"label": fruit, "description": f"Stock {fruit}"} for fruit in ("Apples", "Pears")]
ASKED = {"question": QUESTION, "header": "Fruit", "options": OPTIONS}


class Adapter:
    """What differs between agents. A method that is `None` is something that the agent cannot do."""

    install = None
    model = ChatModel
    source = ()  # runfall's option, and the folder below the home
    ready = ""  # on the screen once it takes a prompt
    asks = ""  # on the screen while it waits for approval
    has_process = True  # otherwise runfall knows it by its gateway
    shows_output = True  # of a command that still runs
    gives_stdin = False  # otherwise a command reads the end of its input at once
    has_pane = True  # otherwise a daemon does its work
    after_429 = "retrying"  # the alert, if any
    records_reply_start = False
    records_background_end = False
    ends_meanwhile_as = "ok"  # background work, while the agent is in another call
    wakes = False  # it replies to the end of background work
    background = question = None

    def set_up(self, stage, url):
        """Writes its settings. Returns its command and its variables."""
        raise NotImplementedError

    @contextmanager
    def approver(self, terminal):
        """Gives a function that allows what the agent asks about."""
        yield lambda: terminal.accept(self.asks)

    def guarded(self, call_id, command):
        return self.shell(call_id, command)

    def sources(self, stage):
        option, folder = self.source
        return [option, stage.home / folder]

    def shell(self, call_id, command):
        return Call(call_id, "bash", {"command": command})


class ClaudeCode(Adapter):
    install, model, source = claude_code.CLAUDE_CODE, MessagesModel, ("--claude-code", ".claude")
    ready, asks = "for shortcuts", "Do you want to proceed?"
    records_background_end = wakes = True

    def set_up(self, stage, url):
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [claude_code.KEY[-20:]]},
            "projects": {str(stage.project): {"hasTrustDialogAccepted": True}},
        }
        stage.write(".claude.json", json.dumps(state))
        permissions = {"allow": ["Bash"], "ask": ["Bash(touch:*)"]}
        stage.write(".claude/settings.json", json.dumps({"permissions": permissions}))
        return [claude_code.binary(), "--permission-mode", "default"], claude_code.variables(stage, url)

    def shell(self, call_id, command, **more):
        return Call(call_id, "Bash", {"command": command, **more})

    def background(self, call_id, command):
        return self.shell(call_id, command, run_in_background=True)

    def question(self, call_id):
        return Call(call_id, "AskUserQuestion", {"questions": [{**ASKED, "multiSelect": False}]})


class Codex(Adapter):
    install, model, source = codex.CODEX, ResponsesModel, ("--codex", ".codex")
    model_name = "gpt-5.5"
    ready, asks = "Ask Codex", "Would you like to run"
    shows_output, gives_stdin, after_429 = False, True, "failed"
    records_background_end = True

    def __init__(self, *, daemon):
        self.has_pane = not daemon

    def set_up(self, stage, url):
        features = (
            f"daemon_auto_start = {json.dumps(not self.has_pane)}, default_mode_request_user_input = true"
        )
        config = codex.CONFIG.format(url=url).replace("daemon_auto_start = false", features)
        config = config.replace('"never"', '"on-request"')
        config += f'model = "{self.model_name}"\nnotice.model_migrations."gpt-5.5" = "gpt-6-sol"\n'
        stage.write(".codex/config.toml", f'{config}projects."{stage.project}".trust_level = "trusted"\n')
        stage.write(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="prompt")\n')
        return [codex.binary()], {}

    def shell(self, call_id, command, **more):
        return Call(call_id, "exec_command", {**codex.command(command), "tty": "stdin" in command, **more})

    def background(self, call_id, command):
        return self.shell(call_id, command, yield_time_ms=500)

    def question(self, call_id):
        return Call(call_id, "request_user_input", {"questions": [{**ASKED, "id": "fruit"}]})


class CodexScripts(Codex):
    """Its newer models run commands from a script."""

    model_name = "gpt-6.3-astra"

    def script(self, call_id, *commands):
        lines = (f"await tools.exec_command({json.dumps(codex.command(each))});" for each in commands)
        return Call(call_id, "exec", '// @exec: {"yield_time_ms": 120000}\n' + "\n".join(lines))


class OpenCode1(Adapter):
    release, source = opencode.RELEASES["1.19"], ("--opencode", ".local/share/opencode")
    install = release.install
    ready, asks = "Ask anything", "Allow once"
    records_reply_start = True

    def set_up(self, stage, url):
        opencode.configure(stage, url, permission={"bash": {"*": "allow", "touch *": "ask"}})
        return [self.install.find(self.release.binary)], opencode.OFFLINE

    def shell(self, call_id, command):
        return self.release.shell(call_id, command)

    def question(self, call_id):
        return Call(call_id, "question", {"questions": [ASKED]})


class OpenCode2(OpenCode1):
    release = opencode.RELEASES["2.2"]
    install = release.install
    has_pane = False
    records_background_end = wakes = True

    def background(self, call_id, command):
        return Call(call_id, "shell", {"command": command, "background": True})


class OpenClaw(Adapter):
    """Its terminal is a client of the gateway, which does the work. runfall is given that and its home."""

    install, model, source = openclaw.SEPTEMBER, claw.ClawModel, ("--openclaw", ".openclaw")
    ready = "| scripted |"
    has_process = False

    def set_up(self, stage, url):
        asking = {"host": "gateway", "security": "full", "ask": "on-miss"}
        self.gateway = claw.RealGateway(stage, self.install, url, tools={"exec": asking})
        self.gateway.start()
        return ["node", self.gateway.package / "openclaw.mjs", "tui"], claw.QUIET

    def approver(self, terminal):
        """Its terminal does not ask about commands."""
        return self.gateway.approver()

    def guarded(self, call_id, command):
        return Call(call_id, "exec", {"command": command, "ask": "always"})

    def sources(self, stage):
        return [*super().sources(stage), "--gateway", claw.URL, "--gateway-token", claw.TOKEN]

    def shell(self, call_id, command):
        return Call(call_id, "exec", {"command": command, "yieldMs": 120_000})

    def background(self, call_id, command):
        return Call(call_id, "exec", {"command": command, "background": True})

    def question(self, call_id):
        return Call(
            call_id, "tool_call", {"id": "ask_user", "args": {"questions": [{**ASKED, "id": "fruit"}]}}
        )


class Copilot(Adapter):
    install, source = copilot.COPILOT, ("--copilot", ".copilot")
    ready, asks = "/ commands", copilot.ASKS
    records_background_end = wakes = True
    shows_output = False
    ends_meanwhile_as = "interrupted"  # it records the end only after that call

    def set_up(self, stage, url):
        allowed = ["--allow-tool", "shell(python3)", "--allow-tool", "shell(tail)"]
        return copilot.command_line(*allowed), copilot.configure(stage, url)

    def shell(self, call_id, command):
        return copilot.bash(call_id, command)

    def background(self, call_id, command):
        return copilot.bash(call_id, command, mode="async")

    def question(self, call_id):
        schema = {"properties": {"fruit": {"type": "string", "enum": ["Apples", "Pears"]}}}
        return Call(call_id, "ask_user", {"message": QUESTION, "requestedSchema": schema})


class Gemini(Adapter):
    install, model, source = gemini.GEMINI, GeminiModel, ("--gemini", ".gemini")
    ready, asks = "Type your message", "Allow once"
    shows_output, gives_stdin, after_429 = False, True, None

    def set_up(self, stage, url):
        rule = 'toolName = "run_shell_command"\ncommandPrefix = ["python3", "tail"]\ndecision = "allow"'
        stage.write(".gemini/policies/desk.toml", f"[[rule]]\n{rule}\npriority = 100\n")
        return gemini.command_line(), gemini.configure(stage, url)

    def shell(self, call_id, command):
        return gemini.shell(call_id, command)

    def background(self, call_id, command):
        return gemini.shell(call_id, command, is_background=True)

    def question(self, call_id):
        return Call(call_id, "ask_user", {"questions": [{**ASKED, "type": "choice"}]})


class Pi(Adapter):
    install, source = pi.PI, ("--pi", ".pi/agent")
    ready = "(auto)"
    approver = None
    shows_output = False

    def set_up(self, stage, url):
        retry = {"maxRetries": 6}  # by default it gives up before an alert is due
        return pi.command_line(), pi.configure(stage, url, retry=retry)


AGENTS = {
    "claude-code": ClaudeCode(),
    "codex-alone": Codex(daemon=False),
    "codex-daemon": Codex(daemon=True),
    "opencode-1": OpenCode1(),
    "opencode-2": OpenCode2(),
    "openclaw": OpenClaw(),
    "copilot": Copilot(),
    "gemini": Gemini(),
    "pi": Pi(),
}

"""Real agents edit a real file: the page shows the diff that they recorded, and a conflict between two."""

import pytest
from playwright.sync_api import expect

from tests.live import test_claude_code as claude_code
from tests.live import test_codex as codex
from tests.live import test_copilot as copilot
from tests.live import test_gemini as gemini
from tests.live import test_pi as pi
from tests.live.models import Call, MessagesModel, ResponsesModel
from tests.support.server import DEADLINE, wait_for

INSTALLS = [claude_code.CLAUDE_CODE, codex.CODEX, copilot.COPILOT, gemini.GEMINI, pi.PI]

PRICES = "".join(f"item{nth} = {nth}\n" for nth in range(1, 21))
OLD, NEW = "item12 = 12", "item12 = 99\nextra = 1"


def shopped(stage):
    path = stage.project / "prices.py"
    path.write_text(PRICES)
    return str(path)


@pytest.mark.parametrize(
    ("agent", "tool", "path_field", "fields"),
    [
        pytest.param(copilot, "edit", "path", {"old_str": OLD, "new_str": NEW}, id="copilot"),
        pytest.param(
            gemini,
            "replace",
            "file_path",
            {"instruction": "Raise it", "old_string": OLD, "new_string": NEW},
            id="gemini",
        ),
        pytest.param(pi, "edit", "path", {"edits": [{"oldText": OLD, "newText": NEW}]}, id="pi"),
    ],
)
def test_an_edit_is_shown_with_its_line_numbers_and_context(stage, agent, tool, path_field, fields):
    edit = Call("raise", tool, {path_field: shopped(stage), **fields})
    agent.start(stage, {"Raise a price": [[edit], "Raised."]})

    (call,) = wait_for(lambda: [call for call in stage.calls() if call["status"] == "ok"], "the edit")
    assert NEW in (stage.project / "prices.py").read_text()
    page = stage.page
    page.goto(f"{stage.server.url}/#/sessions/{call['session_id']}/monitor")
    page.get_by_role("button", name="1 file, +2 \u22121").click()
    page.locator(".changes").get_by_text("prices.py").click()
    expect(page.locator(".changes del")).to_have_attribute("data-line", "12", timeout=DEADLINE * 1000)
    expect(page.locator(".changes")).to_contain_text("item11 = 11")
    expect(page.locator(".session-limits")).to_contain_text("context")
    stage.screenshot("changes")


def test_two_agents_that_write_one_file_are_in_conflict(stage):
    path = shopped(stage)
    stage.write(".claude.json", '{"hasCompletedOnboarding": true}')
    patch = f"*** Begin Patch\n*** Update File: prices.py\n@@\n-{OLD}\n+item12 = 99\n*** End Patch"
    waits = Call("other", "exec_command", codex.command(stage.held("other")))
    model = ResponsesModel({"Raise a price": [[Call("raise", "apply_patch", patch)], [waits], "Raised."]})
    stage.write(".codex/config.toml", codex.CONFIG.format(url=stage.serve_model(model)))
    stage.start_runfall("--claude-code", stage.home / ".claude", "--codex", stage.home / ".codex")
    stage.start_agent(codex.binary(), "exec", "--skip-git-repo-check", "--model", "gpt-5.5", "Raise a price")
    stage.call("other")

    read = Call("read", "Read", {"file_path": path})
    write = Call("write", "Write", {"file_path": path, "content": "prices = {}\n"})
    url = stage.serve_model(MessagesModel({"Start over": [[read], [write], "Started over."]}))
    options = ("--print", "Start over", "--allowedTools", "Write")
    stage.start_agent(claude_code.binary(), *options, **claude_code.variables(stage, url)).wait(DEADLINE)
    stage.release("other")

    stage.page.goto(stage.server.url)
    lanes = stage.page.get_by_role("list", name="Needs you").locator(".lane")
    expect(lanes.locator(".pill")).to_contain_text(["in conflict"] * 2, timeout=DEADLINE * 1000)
    for other in ("Raise a price", "Start over"):
        expect(lanes.get_by_text(f"prices.py, also written by “{other}”")).to_be_visible()
    stage.screenshot("conflict")

"""A shared file, opened from disk with the network off, and the Copy link buttons."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Edit, Mcp, Shell
from tests.support.browser import opened_offline
from tests.support.server import runfall_command, scratch_environment, wait_for
from tests.web.site import panel, section, transcript

KEY = "sk-ant-api03-" + "Zx9" * 12
PASSWORD = "2024-hunter+two"
HOSTILE = "</script><!--<script>window.ran = 1</script><img src=//example.invalid/a onerror='window.ran = 1'>"


@pytest.fixture(scope="module")
def writer(site):
    writer = site.writer("Ship it")
    writer.prompt("First, the lighthouse")
    writer.result(writer.call(Shell("ls lighthouse")), "lighthouse.txt")
    writer.finish("The lighthouse is there")
    writer.prompt(f"Deploy with {KEY}")
    writer.result(writer.call(Shell(f"API_KEY={KEY} ./deploy")), f"using {PASSWORD}\n{HOSTILE}", exit_code=1)
    writer.result(writer.call(Mcp("db", "login", {"password": PASSWORD})), "in")
    writer.result(writer.call(Edit("app.py", "key = None", f'key = "{KEY}" or {PASSWORD}')), "ok")
    helper = writer.delegate("Check the logs", "Read them")
    helper.result(helper.call(Shell("tail harbour.log")), "all calm")
    helper.finish("Nothing wrong")
    writer.finish(f"It is **deployed**. ![x](https://example.invalid/x.png) {HOSTILE}")
    for text in ("is deployed", "all calm"):
        wait_for(lambda text=text: site.get("/api/search", q=text)["hits"], "the session's end")
    return writer


def download(page, label, path, *, mask=True):
    page.get_by_role("button", name="Export").click()
    page.get_by_label("Mask keys").set_checked(mask)
    with page.expect_download() as started:
        page.get_by_role("link", name=label).click()
    started.value.save_as(path)
    return path.read_text("utf-8")


def export(site, path, *arguments):
    """Runs the command, and returns what it says."""
    command = runfall_command(
        "export", "--data-dir", site.data_dir, "--format", "html", "-o", path, *arguments
    )
    environment = scratch_environment(path.parent)
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr


def row(page, text):
    return page.locator(".rows .row", has_text=text)


@pytest.mark.parametrize("source", ["button", "command"])
def test_a_run_opens_offline_masked_and_inert(site, page, writer, tmp_path, source):
    if source == "button":
        site.visit(page, writer)
        expect(row(page, "./deploy")).to_be_visible()
        download(page, "Run 2 as a web page", tmp_path / "run.html")
    else:
        run_id = site.calls(site.session_id(writer))[-1]["run_id"]
        assert "Masked 2 keys." in export(site, tmp_path / "run.html", "--run", run_id)
    content = (tmp_path / "run.html").read_text("utf-8")
    assert [text for text in ("Zx9", "hunter", "lighthouse") if text in content] == []

    with opened_offline(page, tmp_path / "run.html"):
        expect(page.get_by_role("banner")).to_contain_text(re.compile("Run 2 of this session.*2 keys masked"))
        expect(row(page, "harbour.log")).to_be_visible()
        row(page, "./deploy").click()
        expect(section(page, "Command")).to_contain_text("API_KEY=[masked] ./deploy")
        expect(section(page, "Output")).to_contain_text(f"using [masked]\n{HOSTILE}")
        page.get_by_role("button", name="1 file, +1 \u22121").click()
        page.locator(".changes summary").click()
        expect(page.locator(".changes ins")).to_contain_text('key = "[masked]"')
        page.keyboard.press("Escape")
        page.get_by_role("tab", name="Chat").click()
        expect(transcript(page).locator("strong")).to_have_text("deployed")
        expect(transcript(page)).to_contain_text("window.ran")
        assert page.evaluate("window.ran") is None
        expect(page.get_by_role("button", name=re.compile("Export|Totals"))).to_have_count(0)


def test_a_session_from_the_command_has_every_run_and_its_keys_work(site, page, writer, tmp_path):
    path = tmp_path / "session.html"
    assert "Masked 2 keys." in export(
        site, path, "--claude-code", site.agent_home, "--session", writer.native_id
    )

    with opened_offline(page, path):
        page.get_by_role("tab", name="Run 1").click()
        expect(row(page, "ls lighthouse")).to_be_visible()
        page.keyboard.press("f")
        expect(section(page, "Command")).to_contain_text("./deploy")
        page.get_by_role("button", name="Totals").click()
        expect(page.locator(".totals")).to_contain_text("2 runs")
        page.keyboard.press("Escape")
        row(page, "Check the logs").click()
        panel(page).get_by_role("link", name="View session").click()
        page.get_by_role("tab", name="Chat").click()
        expect(transcript(page)).to_contain_text("Nothing wrong")


def test_keys_stay_if_asked_and_the_policy_stops_other_scripts(site, page, writer, tmp_path, console_errors):
    site.visit(page, writer)
    assert KEY in download(page, "Session as a web page", tmp_path / "plain.html", mask=False)
    with opened_offline(page, tmp_path / "plain.html"):
        expect(page.get_by_role("banner")).to_contain_text("Keys are not masked")
        with page.expect_console_message(lambda message: "CSP violation" in message.text):
            page.evaluate(
                "() => { document.body.appendChild(document.createElement('script')).text = 'ran = 1' }"
            )
        assert page.evaluate("window.ran") is None
    assert all("Content Security Policy" in error or "CSP" in error for error in console_errors)
    console_errors.clear()


def test_a_long_transcript_is_paged_in_the_file(site, page, tmp_path):
    writer = site.writer()
    writer.prompt("Count to the quay")
    for nth in range(200):
        writer.say(f"Number {nth}")
    writer.finish("At the quay now")
    wait_for(lambda: site.get("/api/search", q="quay now")["hits"], "the last reply")
    site.open_chat(page, writer)
    download(page, "Session as a web page", tmp_path / "long.html")
    with opened_offline(page, tmp_path / "long.html"):
        expect(transcript(page).get_by_text("At the quay now")).to_be_in_viewport()
        transcript(page).press("Home")
        expect(transcript(page).get_by_text("Count to the quay")).to_be_in_viewport()


def test_a_session_a_run_and_a_call_have_a_link_to_copy(site, page, writer):
    def copied(what):
        button = page.get_by_role("button", name=f"Copy link to this {what}")
        button.click()
        expect(button).to_have_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    session = site.session_id(writer)
    call = site.calls(session)[1]
    site.visit(page, writer)
    row(page, "./deploy").click()
    base = f"{site.url}/#/sessions/{session}/monitor"
    assert copied("session") == base
    assert copied("run") == f"{base}?run={call['run_id']}"
    assert copied("call") == f"{base}?call={call['id']}"


def test_a_file_opens_in_a_sandbox_which_has_no_storage(site, page, writer, tmp_path):
    export(site, tmp_path / "session.html", "--session", site.session_id(writer))
    framing = tmp_path / "report.html"
    framing.write_text('<iframe sandbox="allow-scripts" src="session.html" width="1200" height="700">')
    page.goto(framing.as_uri())
    expect(row(page.frame_locator("iframe"), "./deploy")).to_be_visible()

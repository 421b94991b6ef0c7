"""HTML, `javascript:` links and remote images stay text, in every field that the page displays."""

import json
import sys

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.openclaw import OpenClawWriter
from runfall.demo.writers.transcript import Edit, Mcp, Native, Read, Shell, Write
from tests.support.browser import listening, opened_offline, visited
from tests.support.server import wait_for
from tests.support.stage import MINUTE, Stage, ago
from tests.web.site import panel, section, transcript

# What would exist if any of the text had been taken for markup.
LIVE_MARKUP = "[onerror], [src=x], [src*=pixel], body * script, [href^=javascript i]"
# Only forwarded sessions have a host. To need no broker, one is put into each frame as that arrives.
NAME_HOSTS = """
const parse = JSON.parse;
JSON.parse = (text) => parse(text, function (key, value) {
  return key === "host" ? `<img src=x onerror=alert(host)> ${this.agent}` : value;
});
"""


def tag(field):
    return f"<img src=x onerror=alert({field})>"


def markup(field, site):
    """The image is on the page's own server, where the content security policy would allow it."""
    link, image = "[link](javascript:alert(1)) <javascript:alert(1)>", f"![image]({site.url}/pixel.png)"
    return f"{tag(field)} {link} {image} <script>alert(1)</script>"


@pytest.fixture(scope="module")
def site(tmp_path_factory, tab):
    folder = tmp_path_factory.mktemp("inert")
    (folder / "openclaw").mkdir()
    with visited(Stage(folder, "--openclaw", folder / "openclaw"), tab) as server:
        server.hostile = write_session(server, folder / "draft")
        write_channel(OpenClawWriter(folder / "openclaw"))
        wait_for(lambda: len(server.get("/api/sessions")["sessions"]) == 3, "the sessions")
        yield server


def write_session(site, draft):
    writer = ClaudeCodeWriter(draft, title=tag("title"), cwd=f"/{tag('cwd')}", branch=tag("branch"))
    writer.prompt(markup("prompt", site), at=ago(2 * MINUTE))
    writer.think(markup("thinking", site))
    writer.say(
        f"{markup('reply', site)}\n\n| {tag('cell')} |\n|-|\n\n```{tag('language')}\n{tag('code')}\n```"
    )
    result = markup("result", site)
    for tool in (
        Read(tag("path")),
        Write(f"{tag('path')}.html", markup("content", site)),
        Edit(tag("path"), tag("old"), tag("new")),
        Native("apply_patch", {"input": f"*** Add File: {tag('patched')}\n+{tag('line')}"}),
        Mcp(tag("server"), tag("tool"), {tag("key"): tag("value")}),
        Native(tag("name"), {}),
    ):
        writer.result(writer.call(tool), result)
    writer.delegate(tag("description"), markup("task", site)).finish(result)
    for _ in range(3):
        writer.result(writer.call(Shell(tag("command"))), result, exit_code=1)
    writer.ask(Shell(tag("command")))
    injected = {"type": "user", "isMeta": True, "message": {"content": markup("injected", site)}}
    last = json.loads(writer.path.read_text("utf-8").splitlines()[-1])
    text = writer.path.read_text("utf-8").replace(last["message"]["model"], tag("model"))
    writer.path.write_text(text + json.dumps(last | injected | {"uuid": "injected"}) + "\n", "utf-8")
    (status,) = draft.glob("sessions/*.json")
    status.write_text(json.dumps(json.loads(status.read_text()) | {"waitingFor": tag("waiting")}))
    broken = "broken" if sys.platform == "win32" else tag("problem")  # Windows allows no such name
    writer.path.with_name(f"{broken}.jsonl").write_text("{not json}\n")
    for folder in (*draft.glob("projects/*"), draft / "sessions"):
        folder.rename(site.agent_home / folder.relative_to(draft))
    return writer


def write_channel(writer):
    writer.path.parent.mkdir(parents=True)
    index = {f"agent:main:{tag('channel')}:group:1": {"sessionId": writer.native_id}}
    writer._register = lambda _: writer.path.with_name("sessions.json").write_text(json.dumps(index))
    writer.prompt("Hello")


@pytest.fixture
def shows(page):
    """Checks that a part of the page shows these fields as text, and that nothing on the page came alive."""
    events = []

    def requested(request):
        if request.url.endswith(("/x", "pixel.png")):
            events.append(request.url)

    def check(part, *fields):
        for field in fields:
            expect(part).to_contain_text(tag(field))
        assert page.locator(LIVE_MARKUP).count() == 0
        assert events == []

    with (
        listening(page, "dialog", lambda dialog: events.append(dialog.message)),
        listening(page, "request", requested),
    ):
        yield check


def test_the_transcript_and_every_section_of_the_panel(site, page, shows):
    page.set_viewport_size({"width": 1400, "height": 1200})
    page.goto(f"{site.url}/#/sessions/{site.session_id(site.hostile)}/chat")
    read_the_session(page, shows)


def test_the_same_in_a_shared_file(site, page, shows, tmp_path):
    page.set_viewport_size({"width": 1400, "height": 1200})
    path = tmp_path / "shared.html"
    path.write_bytes(
        site.request(f"/api/sessions/{site.session_id(site.hostile)}/export", format="html").content
    )
    with opened_offline(page, path):
        shows(page.locator("main"), "title", "command", "description")
        page.get_by_role("tab", name="Chat").click()
        read_the_session(page, shows)


def read_the_session(page, shows):
    chat = transcript(page)
    shows(chat, "prompt", "thinking", "reply", "cell", "code", "injected")
    shows(chat, "path", "server", "tool", "name", "description", "command")
    expect(chat.get_by_role("link", name="Image: image").first).to_have_attribute(
        "rel", "noopener noreferrer"
    )
    for role, field in (("thinking", "thinking"), ("system", "injected")):
        chat.locator(f"[data-role={role}] .message-fold").click()
        shows(chat.locator(f"[data-role={role}] .prose"), field)

    for title, *fields in (
        ("Content", "path", "result"),
        ("Content", "content"),
        ("Change", "old", "new"),
        ("Patch", "patched", "line"),
        ("Input", "server", "tool", "key", "value", "result"),
        ("Result", "name", "result"),
        ("Prompt", "task", "result"),
        ("Output", "command", "result"),
    ):
        page.keyboard.press("n")
        expect(section(page, title)).to_be_visible()
        shows(panel(page), *fields)
    section(page, "Raw input").get_by_text("Raw input").click()
    shows(section(page, "Raw input"), "command")


def test_the_board_the_list_the_waterfall_and_the_menus(site, page, shows):
    with page.add_init_script(NAME_HOSTS):
        page.goto(site.url)
    shows(page.locator("main"), "title", "cwd", "command", "channel", "host")
    (alert,) = (alert for alert in site.get("/api/alerts")["alerts"] if alert["kind"] == "waiting")
    assert "<img" in alert["text"]
    expect(page.locator("main").get_by_title(alert["text"])).to_be_visible()
    shows(page.get_by_role("navigation"), "title", "command", "channel", "host")
    page.get_by_role("button", name="sources").click()
    shows(page.locator(".sources"), *([] if sys.platform == "win32" else ["problem"]))
    page.keyboard.press("Escape")
    page.get_by_role("combobox", name="Search").fill("ONERROR")
    shows(page.get_by_role("listbox"), "title", "prompt", "reply", "command", "path", "tool")

    page.keyboard.press("Escape")
    site.visit(page, site.hostile)
    shows(page.locator(".page-header"), "title", "cwd", "branch", "model", "waiting", "host")
    shows(page.get_by_role("tabpanel"), "prompt", "server", "name", "description", "command")
    page.locator("[data-call-id]").first.locator("..").hover()
    shows(page.get_by_role("tooltip"), "path")
    page.get_by_role("button", name="Totals").click()
    shows(page.locator(".totals"), "name")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Subagents (").click()
    shows(page.get_by_role("tree"), "description")

"""How each kind of message is shown and copied, also when the server or the session goes."""

import pytest
from playwright.sync_api import expect

from runfall.clock import wall_clock
from runfall.demo.writers.transcript import Shell
from runfall.events import Said
from runfall.settings import Settings
from runfall.store.removal import DAY_MS
from tests.support.browser import forget_restart, leave
from tests.web.desk import Desk
from tests.web.site import badge, panel, section, transcript

TYPED = "Fix pkg/__init__.py, then rm -rf build/*.o lib/*.o\n\n--- a\n- old\n+ new\n    <b>`deep`</b>"
LONG = "A long log:\n" + "a line of it\n" * 400 + "its last line"


def copied(page, message):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    message.hover()
    message.get_by_role("button", name="Copy").click()
    expect(message.get_by_text("Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_a_prompt_is_shown_as_typed_and_any_message_is_copied_whole(site, page):
    writer = site.writer()
    texts = [TYPED, "Let me **see**", "It is `done`", LONG]
    for write, text in zip((writer.prompt, writer.think, writer.finish, writer.prompt), texts, strict=True):
        write(text)
    site.open_chat(page, writer)
    messages = page.locator(".message")
    expect(messages).to_have_count(4)
    assert messages.first.inner_text() == TYPED
    assert [copied(page, message) for message in messages.all()] == texts


def test_an_error_and_the_persons_own_command_stand_out(desk, page):
    agent = desk.agent("Build")
    agent.step(Said, role="system", notice="command", text="! ls *.o __pycache__")
    agent.step(Said, role="system", notice="output", text="\x1b[31mmain.o\x1b[0m")
    agent.step(Said, role="system", notice="error", text="API Error: 400 Too long")
    agent.step(Said, role="system", text="x" * 157 + "\x1b[31mred")
    page.goto(f"{desk.url}/#/sessions/{agent.id}/chat")
    expect(page.get_by_role("article", name="Your command")).to_have_text("! ls *.o __pycache__")
    expect(page.get_by_role("article", name="Output").locator("[data-ink=red]")).to_have_text("main.o")
    expect(page.get_by_role("article", name="Error")).to_have_text("API Error: 400 Too long")
    expect(page.get_by_role("article", name="Injected").locator(".cut")).to_have_text("x" * 157 + "red")


def test_the_commands_of_a_script_are_shown_once_and_under_it(site, page):
    sessions = site.get("/api/sessions", agent="codex")["sessions"]
    calls = [call for session in sessions for call in site.calls(session["id"])]
    inner = next(
        call for call in calls if call["parent_call_id"] and call["summary"] == "sleep 3; echo ready"
    )
    site.open(page, inner["session_id"], f"chat?call={inner['id']}")
    group = page.get_by_role("group", name="A script and its calls").filter(has=badge(page, inner))
    script = badge(page, {"id": inner["parent_call_id"]})
    expect(group.get_by_text(inner["summary"])).to_have_count(1)
    expect(script.locator(".badge-summary")).to_have_text("script")
    above, below = script.bounding_box(), badge(page, inner).bounding_box()
    assert below["x"] > above["x"]
    assert below["y"] > above["y"]


def test_show_all_keeps_the_message_while_the_server_is_down(desk, page, console_errors):
    agent = desk.agent("Read")
    agent.prompt(LONG)
    page.goto(f"{desk.url}/#/sessions/{agent.id}/chat")
    message = page.locator(".message").last
    expect(message).to_contain_text("A long log")
    with desk.down():
        message.get_by_role("button", name="Show all").click()
        expect(message.get_by_role("alert")).to_contain_text("cannot be reached")
        expect(message).to_contain_text("A long log")
    message.get_by_role("button", name="Show all").click()
    expect(message).to_contain_text("its last line")
    expect(message.get_by_role("alert")).to_be_hidden()
    leave(page)
    forget_restart(console_errors)


@pytest.fixture
def pruning_desk(tmp_path, page):
    with Desk(tmp_path, settings=Settings(keep_days=1)) as server:
        yield server
        leave(page)


@pytest.mark.parametrize("is_pruned", [False, True], ids=["forgotten", "pruned"])
def test_a_removed_session_leaves_the_page_with_its_output_and_hits(pruning_desk, page, is_pruned):
    desk = pruning_desk
    agent = desk.agent("Private errand")
    agent.result(agent.call("cat diary"), "Dear diary")
    page.goto(f"{desk.url}/#/sessions/{agent.id}/chat")
    page.locator(".badge").click()
    expect(section(page, "Output")).to_contain_text("Dear diary")
    page.get_by_role("combobox", name="Search").fill("cat diary")
    expect(page.locator(".search-hit")).to_have_count(1)

    if is_pruned:
        desk.pipeline.drain(wall_clock() + 2 * DAY_MS)
    else:
        agent.forget()
    expect(page.get_by_role("main")).to_contain_text("This session was removed")
    expect(page.locator(".search-hit").or_(panel(page)).or_(transcript(page))).to_have_count(0)
    expect(page.locator("body")).not_to_contain_text("Private errand")


def test_a_link_keeps_its_own_bracket_and_no_quote(site, page):
    writer = site.writer()
    writer.prompt("Load “https://a.test/b.js” (see https://a.test/Go_(game))")
    writer.finish("It is at https://a.test/Go_(game).")
    site.open_chat(page, writer)
    addresses = ["https://a.test/b.js", "https://a.test/Go_(game)", "https://a.test/Go_(game)"]
    links = page.locator(".message").get_by_role("link")
    expect(links).to_have_text(addresses)
    assert [link.get_attribute("href") for link in links.all()] == addresses


def test_a_badge_shows_the_command_after_a_leading_cd_or_source(site, page):
    shown = {
        "cd /home/dev/elsewhere/with/a/long/name && git push": "… git push",
        'cd "a b" && source .venv/bin/activate && pytest -x': "… pytest -x",
        "(cd out && ls)": "(… ls)",
        "make && cd out && ls": "make && cd out && ls",
    }
    writer = site.writer()
    writer.prompt("Ship")
    for command in shown:
        writer.result(writer.call(Shell(command)), "done")
    site.open_chat(page, writer)
    expect(page.locator(".badge-summary")).to_have_text([*shown.values()])

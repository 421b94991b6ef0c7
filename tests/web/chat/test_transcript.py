import re
import sqlite3
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.browser import forget_restart, leave, listening, wait_for_draw
from tests.support.server import wait_for
from tests.web.site import panel, transcript

RUNS = 200
TASKS = 2000

# Scrolls up step by step, and gives how far a row in view was ever off from moving by just that step.
WORST_JUMP = """async (list, steps) => {
  const frame = () => new Promise((done) => requestAnimationFrame(done));
  let worst = 0;
  for (let step = 0; step < steps; step++) {
    while (list.scrollTop < 600) await frame();
    const rows = [...list.querySelectorAll(".transcript-rows > *")];
    const row = rows.find((it) => it.getBoundingClientRect().top > list.getBoundingClientRect().top);
    const before = row.getBoundingClientRect().top;
    list.scrollTop -= 500;
    await frame();
    await frame();
    worst = Math.max(worst, row.isConnected ? Math.abs(row.getBoundingClientRect().top - before - 500) : 1e6);
  }
  return worst;
}"""


@pytest.fixture(scope="module")
def long_session(site):
    """20,000 messages of many heights."""
    writer, clock = site.writer(), count(1_700_000_000_000, 10)
    for task in range(1, TASKS + 1):
        write = writer.prompt if task % (TASKS // RUNS) == 1 else writer.say
        write(f"Task {task} of many", at=next(clock))
        writer.think("Hm", at=next(clock))
        for nth in range(2):
            writer.say("\n".join(f"- point {line}" for line in range((task + nth) % 7 + 1)), at=next(clock))
        for nth in range(3):
            call = writer.call(Shell(f"make {task} {nth}"), at=next(clock))
            writer.result(call, "made", exit_code=int((task, nth) == (700, 1)), at=next(clock))
    writer.finish("All of it is done", at=next(clock))
    id, last_ts = site.session_id(writer), next(clock) - 10
    wait_for(lambda: site.get(f"/api/sessions/{id}")["last_ts"] >= last_ts, "the last message")
    return id


def test_a_long_session_opens_at_its_end_and_scrolls_back_without_jumps(site, page, long_session):
    requests = []
    with listening(page, "request", lambda request: requests.append(request.url)):
        site.open(page, long_session)
        expect(transcript(page).get_by_text("All of it is done")).to_be_in_viewport()
        assert 1 <= sum("/transcript?" in url or "/rendered" in url for url in requests) <= 2
        assert transcript(page).evaluate(WORST_JUMP, 40) <= 1
    assert sum("before=" in url for url in requests) >= 3
    assert page.locator(".transcript-rows > *").count() < 100

    transcript(page).press("Home")
    expect(transcript(page).get_by_text("Task 1 of many")).to_be_in_viewport()
    page.keyboard.press("End")
    expect(transcript(page).get_by_text("All of it is done")).to_be_in_viewport()


def test_a_hit_or_a_key_reaches_deep_into_a_long_session_and_each_view_keeps_its_place(
    site, page, long_session
):
    site.open(page, long_session)
    page.get_by_role("combobox", name="Search").fill("task 1234 OF")
    page.keyboard.press("Enter")
    message = transcript(page).get_by_text("Task 1234 of many")
    expect(message).to_be_in_viewport()
    page.wait_for_function("() => CSS.highlights.get('sought')?.size")
    assert page.evaluate("[...CSS.highlights.get('sought')].map(String)") == ["Task 1234 of"]

    transcript(page).evaluate("(list) => { list.scrollTop -= 200 }")
    wait_for_draw(page)
    place = message.bounding_box()
    page.keyboard.press("t")
    expect(page.get_by_role("tabpanel", name="Monitor")).to_contain_text(f"Run #{RUNS}")
    page.keyboard.press("t")
    expect(message).to_be_visible()
    wait_for_draw(page)
    assert message.bounding_box() == pytest.approx(place, abs=1)

    page.keyboard.press("f")
    expect(page.locator(".badge[aria-current]")).to_contain_text("make 700 1")
    expect(page.locator(".badge[aria-current]")).to_be_in_viewport()


def test_it_follows_new_messages_only_at_the_bottom(site, page):
    writer = site.writer()
    writer.prompt("Count")
    site.open_chat(page, writer)
    for nth in range(60):
        writer.say(f"Number {nth}.")
    expect(page.get_by_text("Number 59.")).to_be_in_viewport()

    transcript(page).evaluate("(list) => { list.scrollTop -= 300 }")
    expect(page.get_by_role("button", name="Latest")).to_be_visible()
    place = page.get_by_text("Number 40.").bounding_box()
    writer.say("Number 60.")
    expect(page.get_by_text("Number 60.")).to_be_attached()
    assert page.get_by_text("Number 40.").bounding_box() == place

    page.get_by_role("button", name="New messages").click()
    writer.say("Number 61.")
    expect(page.get_by_text("Number 61.")).to_be_in_viewport()


def test_with_no_badge_in_sight_a_key_goes_to_the_nearest_call(site, page):
    writer = site.writer()
    writer.prompt("Build")
    for target in ("first", "last"):
        writer.result(writer.call(Shell(f"make {target}")), "made")
    writer.finish("A long report.\n\n" * 30 + "Its end.")
    site.open_chat(page, writer)
    expect(page.get_by_text("Its end.")).to_be_in_viewport()
    expect(page.locator(".badge").last).not_to_be_in_viewport()
    page.keyboard.press("j")
    expect(page.locator(".badge[aria-current]")).to_contain_text("make last")


def test_markdown_is_formatted_and_what_is_long_or_aside_is_folded(site, page):
    writer = site.writer()
    writer.prompt("A long log:\n" + "a line of it\n" * 400 + "its last line")
    writer.think("Let me see. " * 30 + "**Got it**")
    writer.say("| a | b |\n|---|--:|\n| 1 | 2 |\n\n1. one\n2. two\n\n```py\nimport os\n```")
    writer.result(writer.call(Shell("ls")), "never inline")
    writer.finish("Done")
    site.open_chat(page, writer)
    chat = transcript(page)
    expect(chat.get_by_text("Done")).to_be_visible()
    expect(chat.get_by_role("cell")).to_have_text(["1", "2"])
    expect(chat.get_by_role("listitem")).to_have_text(["one", "two"])
    expect(chat.locator("pre [data-ink=keyword]")).to_have_text("import")
    expect(chat).not_to_contain_text(re.compile("never inline|Got it|its last line"))

    chat.get_by_role("button", name="Thinking", expanded=False).click()
    expect(chat.locator("strong")).to_have_text("Got it")
    chat.get_by_role("button", name="Thinking", expanded=True).click()
    expect(chat).not_to_contain_text("Got it")
    chat.get_by_role("button", name="Show all").click()
    expect(chat).to_contain_text("its last line")


def test_a_hit_in_the_folded_part_of_a_message_is_brought_into_view(site, page):
    writer = site.writer()
    writer.prompt("filler\n" * 900 + 'the 100% "Ünusual" word\n' + "filler\n" * 100)
    writer.finish("Seen")
    wait_for(lambda: site.get("/api/search", q="Ünusual")["hits"], "the prompt")
    page.goto(f"{site.url}/#/")
    page.get_by_role("combobox", name="Search").fill('100% "ünusual"')
    expect(page.get_by_role("option").locator("mark")).to_have_text('100% "Ünusual"')
    page.keyboard.press("Enter")
    page.wait_for_function("""() => {
      const [range] = CSS.highlights.get("sought") ?? [];
      const top = range?.getBoundingClientRect().top;
      return top > 150 && top < innerHeight;
    }""")


def test_it_catches_up_after_a_restart_and_says_where_bodies_are_missing(empty_stage, page, console_errors):
    server, writer = empty_stage, empty_stage.writer()
    writer.prompt("Build it")
    writer.result(writer.call(Shell("make")), "built")
    page.goto(f"{server.url}/#/sessions/{server.session_id(writer)}/chat")
    expect(page.locator(".badge[data-state=ok]")).to_be_visible()
    server.stop()
    writer.finish("Written meanwhile")
    with closing(sqlite3.connect(next(server.data_dir.glob("*.db")))) as db, db:
        db.execute("UPDATE messages SET words = NULL, body_id = NULL")  # as a machine without them sends
    server.start()
    expect(transcript(page)).to_contain_text("Written meanwhile")

    page.reload()
    expect(transcript(page).locator("[data-role=user]")).to_contain_text("--no-bodies")
    page.locator(".badge").click()
    expect(panel(page)).to_contain_text("--no-bodies")
    leave(page)
    forget_restart(console_errors)

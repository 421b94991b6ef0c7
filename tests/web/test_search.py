"""The search box: what it finds, where a hit leads, and how a search is narrowed and stopped."""

import re

from playwright.sync_api import expect

from runfall.demo.writers.transcript import Edit, Mcp, Shell
from runfall.events import Said
from tests.support.server import wait_for
from tests.web.site import badge, panel, transcript


def search(page, text):
    page.get_by_role("combobox", name="Search").fill(text)
    return page.get_by_role("listbox", name="Hits").get_by_role("option")


def stored(site, text):
    wait_for(lambda: site.get("/api/search", q=text)["hits"], "the text to be stored")


def test_an_error_in_a_long_output_opens_at_its_line(site, page):
    writer = site.writer()
    writer.prompt("Patch it")
    output = "fine\n" * 700 + "\x1b[31mFailed\x1b[0m to find the zebra hunk\n" + "fine\n" * 300
    writer.result(writer.call(Shell("patch")), output, exit_code=1)
    stored(site, "zebra hunk")
    page.goto(f"{site.url}/#/")
    hit = search(page, "failed to find the zebra")
    expect(hit).to_contain_text("Bash result")
    hit.click()
    expect(page).to_have_url(re.compile(r"line=70\d"))
    expect(panel(page).get_by_text("Failed", exact=True)).to_be_in_viewport()


def test_the_error_of_a_patch_that_codex_recorded_is_found(site, page):
    page.goto(f"{site.url}/#/")
    search(page, "Failed to find expected lines").first.click()
    expect(panel(page).locator(".marked-line")).to_contain_text("Failed to find expected lines")


def test_inputs_tool_names_and_phrases_in_markdown_are_found(site, page):
    writer = site.writer()
    writer.prompt("Look")
    writer.result(writer.call(Edit("a.py", "old", "heron = 1")), "ok")
    writer.result(writer.call(Mcp("pond", "count_egrets", {})), "ok")
    writer.finish("**Row 17** has `stork.py`,\nnot the crane")
    stored(site, "the crane")
    page.goto(f"{site.url}/#/")
    expect(search(page, "heron = 1").locator("mark")).to_have_text("heron = 1")
    expect(search(page, "count_egrets").locator("mark")).to_have_text("count_egrets")
    search(page, "row 17 has stork.py, not the")
    page.keyboard.press("Enter")
    marked = page.wait_for_function("() => [...CSS.highlights.get('sought') ?? []].join()").json_value()
    assert re.fullmatch(r"Row 17 has stork.py,\s*not the", marked)


def test_own_commands_and_api_errors_are_found_but_not_injected_text(desk, page):
    agent = desk.agent("Notices")
    for notice in ("command", "error", None):
        agent.step(Said, key=str(notice), role="system", text=f"ibis {notice}", notice=notice)
    stored(desk, "ibis error")
    hits = search(page, "ibis")
    expect(hits).to_contain_text([re.compile("Error.*ibis error"), re.compile("Your command.*ibis command")])
    expect(hits).to_have_count(2)
    hits.first.click()
    expect(page.locator("[data-pointed]")).to_contain_text("ibis error")


def test_hits_are_narrowed_to_the_open_session_or_a_project(site, page):
    writers = [site.writer(cwd=f"/home/dev/{project}") for project in ("marsh", "marsh", "lagoon")]
    for nth, writer in enumerate(writers):
        writer.prompt(f"Count the avocets {nth}")
        stored(site, f"avocets {nth}")
    site.open_chat(page, writers[0])
    hits = search(page, "avocets")
    for scope, count in {"lagoon": 1, "marsh": 2, "This session": 1, "All sessions": 3}.items():
        page.get_by_role("group", name="Look in").get_by_role("button", name=scope).click()
        expect(hits).to_have_count(count)


def test_a_long_search_shows_its_progress_and_can_be_stopped_and_continued(site, page):
    writer = site.writer()
    writer.prompt("Find the curlew")
    stored(site, "curlew")
    page.goto(f"{site.url}/#/")

    def slow_store(route):
        """The first turn finds nothing yet, and the second does not come back."""
        if "after=" not in route.request.url:
            route.fulfill(
                json={"hits": [], "next": f"{2**62}.x", "searched_sessions": 3, "total_sessions": 9}
            )

    with page.route("**/api/search?*", slow_store), page.expect_request(re.compile("after=")):
        hits = search(page, "curlew")
        expect(page.locator(".search-summary")).to_contain_text("Searched 3 of 9 sessions")
        expect(page.get_by_role("progressbar")).to_be_visible()
        with page.expect_event("requestfailed"):
            page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator(".search-summary")).to_contain_text("Stopped after 3 of 9 sessions")
    page.get_by_role("button", name="Continue").click()
    expect(hits).to_contain_text("Find the curlew")
    expect(page.locator(".search-summary")).to_have_text("1 hit")


def test_a_title_opens_the_first_prompt_and_a_second_click_returns_there(site, page):
    writer = site.writer("Ring the plovers today")
    writer.prompt("Ring the plovers")
    for nth in range(40):
        writer.say(f"Step {nth}\n\nof many")
    writer.finish("All plovers ringed")
    stored(site, "plovers ringed")
    page.goto(f"{site.url}/#/")
    for text in ("ring the plovers", "ring the plovers", "plovers today"):
        hit = search(page, text)
        expect(hit.locator("mark")).to_have_text(re.compile(text, re.IGNORECASE))
        hit.click()
        expect(transcript(page).locator("[data-role=user]")).to_be_in_viewport()
        transcript(page).press("End")
        expect(transcript(page).get_by_text("All plovers ringed")).to_be_in_viewport()


def test_a_second_click_on_a_subagent_returns_to_its_call(site, page):
    writer = site.writer()
    writer.prompt("Delegate")
    helper = writer.delegate("Count the terns", "Count them")
    helper.finish("Seven")
    for nth in range(40):
        writer.say(f"Step {nth}\n\nof many")
    writer.finish("All terns counted")
    stored(site, "terns counted")
    site.open_chat(page, writer)
    (call,) = site.calls(site.session_id(writer))
    for _ in range(2):
        page.get_by_role("button", name="Subagents (1)").click()
        page.get_by_role("treeitem").click()
        expect(badge(page, call)).to_be_in_viewport()
        transcript(page).press("End")
        expect(badge(page, call)).not_to_be_in_viewport()

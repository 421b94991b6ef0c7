import json
import re

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Edit, Fetch, Mcp, Read, Search, Shell
from tests.support.browser import leave
from tests.support.server import wait_for
from tests.support.stage import HOUR, MINUTE, SECOND, ago, timed_call


def rows(page):
    return page.locator(".rows .row")


def row(page, text):
    return rows(page).filter(has_text=text)


def place(page, text, part=".bar"):
    """Left and width, as fractions of the track."""
    track = row(page, text).locator(".track").bounding_box()
    bar = row(page, text).locator(part).bounding_box()
    return (bar["x"] - track["x"]) / track["width"], bar["width"] / track["width"]


def near(*fractions):
    return pytest.approx(fractions, abs=0.002)


def expect_heading(page, text):
    expect(page.locator(".run-heading h2")).to_have_text(text)


@pytest.fixture(scope="module")
def finished(site):
    """100 s: a search, a failed test, a subagent with one of its own, an MCP call and an edit."""
    writer, start = site.writer(), ago(HOUR)
    writer.prompt("Fix the total", at=start)
    timed_call(writer, Search("discount"), start + 5 * SECOND, 86)
    timed_call(writer, Shell("pytest"), start + 10 * SECOND, 20 * SECOND, exit_code=1)
    child = writer.delegate("Find rounding", "Look", at=start + 40 * SECOND)
    grandchild = child.delegate("Read the docs", "Read", at=start + 42 * SECOND)
    timed_call(grandchild, Fetch("https://example.org/decimal"), start + 45 * SECOND, 5 * SECOND)
    grandchild.finish("Read", at=start + 52 * SECOND)
    child.finish("Found", at=start + 55 * SECOND)
    timed_call(writer, Mcp("tracker", "get_issue", {"id": "SHOP-4"}), start + 60 * SECOND, 2300)
    timed_call(writer, Edit("cart.py", "a", "b"), start + 90 * SECOND, 30)
    writer.finish("Fixed", at=start + 100 * SECOND)
    return writer


@pytest.fixture
def shown(page, site, finished):
    site.visit(page, finished)
    expect(rows(page)).to_have_count(7)
    expect_heading(page, "Run #1 • 1m 40s • 5 calls")
    return page


def test_an_appended_call_grows_and_then_closes(page, site):
    writer = site.writer()
    writer.prompt("Build it", at=ago(10 * SECOND))
    site.visit(page, writer)
    expect(page.get_by_text("Run #1 has started · Build it")).to_be_visible()
    expect(page.get_by_text("No tool calls in this session")).to_be_visible()
    expect(page.get_by_role("tab", name="Run 1")).to_have_count(0)

    start = ago(0)
    call = writer.call(Shell("make"), at=start)
    expect(page.locator(".bar[data-growing]")).to_be_visible()
    expect(page.get_by_text("has started")).to_have_count(0)
    _, first = place(page, "make")
    wait_for(lambda: place(page, "make")[1] > first + 0.02, "the bar to grow")

    writer.result(call, "built", at=start + 250)
    expect(page.locator(".bar")).to_have_attribute("data-status", "ok")
    expect(page.locator(".bar[data-growing]")).to_have_count(0)
    expect(row(page, "make").locator(".row-time")).to_have_text("250ms")


def test_a_finished_run_is_drawn_to_scale(shown):
    assert place(shown, "pytest") == near(0.1, 0.2)
    assert place(shown, "discount") == near(0.05, 0.005)
    assert place(shown, "example.org") == near(0.45, 0.05)
    assert shown.locator(".row-name").evaluate_all(
        "(all) => all.every((e) => e.scrollWidth <= e.clientWidth)"
    )
    assert row(shown, "pytest").locator(".row-time").bounding_box()["width"] == 60
    expect(rows(shown).locator(".row-name")).to_have_text(
        ["🔍Grep", "⚡Bash", "🔀Subagent", "🔀Subagent", "🌐WebFetch", "🔌tracker: get_issue", "✏️Edit"]
    )
    assert [each.get_attribute("aria-level") for each in rows(shown).all()] == list("1112311")
    expect(rows(shown).locator(".row-time")).to_have_text(
        ["86ms", "20.0s", "15.0s", "10.0s", "5.0s", "2.3s", "30ms"]
    )
    expect(shown.locator(".ruler .tick").first).to_have_text("0")
    expect(shown.locator(".run-summary li")).to_have_text(
        ["Model 1m 3s", "Shell 20.0s", "Subagents 15.0s", "MCP 2.3s", "Search 86ms", "Write 30ms"]
    )

    row(shown, "pytest").hover()
    expect(shown.get_by_role("tooltip")).to_contain_text(re.compile(r"Asked\d\d:\d\d:\d\d\.\d{3} +\+10\.0s"))


def test_totals_lead_to_the_slowest_calls(shown):
    shown.get_by_role("button", name="Totals").click()
    expect(shown.locator(".totals h2")).to_have_text("1 run · 2 subagents · 7 calls · 1 failed")
    expect(shown.locator(".totals")).to_contain_text("With subagents")
    shown.locator(".totals").get_by_role("link", name="pytest").click()
    expect(row(shown, "pytest")).to_have_attribute("aria-selected", "true")


def test_the_session_can_be_downloaded_in_each_format(shown):
    def download(label):
        shown.get_by_role("button", name="Export").click()
        with shown.expect_download() as started:
            shown.get_by_role("link", name=label).click()
        return started.value.path().read_text("utf-8")

    assert "Fix the total" in download("JSON")
    events = json.loads(download("Perfetto trace"))["traceEvents"]
    assert any("pytest" in json.dumps(event) for event in events)


def test_filters_keep_the_calls_above_a_match(shown):
    shown.get_by_label("Filter calls").fill("DECIMAL")
    expect(rows(shown).locator(".row-name")).to_have_text(["🔀Subagent", "🔀Subagent", "🌐WebFetch"])
    shown.get_by_label("Family").select_option("shell")
    shown.get_by_role("button", name="Clear the filter").click()
    expect(rows(shown)).to_have_count(7)
    shown.get_by_role("button", name="1 failed").click()
    expect(rows(shown)).to_have_text([re.compile("✕ exit 1 · pytest")])


def test_zoom_pan_and_folding(shown):
    ruler = shown.locator(".ruler").bounding_box()

    def drag(y, start, end):
        shown.mouse.move(ruler["x"] + start * ruler["width"], y)
        shown.mouse.down()
        shown.mouse.move(ruler["x"] + end * ruler["width"], y, steps=2)
        shown.mouse.up()

    drag(ruler["y"] + 10, 0.05, 0.45)
    wait_for(lambda: place(shown, "pytest") == pytest.approx((0.125, 0.5), abs=0.01), "the zoom")
    drag(ruler["y"] + 70, 0.6, 0.5)
    wait_for(lambda: place(shown, "pytest") == pytest.approx((0.025, 0.5), abs=0.01), "the pan")
    expect(row(shown, "cart.py").locator(".bar")).to_be_hidden()
    assert "call=" not in shown.url

    shown.get_by_role("button", name="Fit the whole run").click()
    shown.get_by_role("button", name="Fold idle time").click()
    expect(shown.locator(".figures")).to_contain_text("1m 13s in 6 folds")
    assert place(shown, "pytest")[1] > 0.6


def test_the_keyboard_walks_folds_and_opens_and_back_returns(shown):
    shown.get_by_role("treegrid").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowLeft"):
        shown.keyboard.press(key)
    expect(rows(shown)).to_have_count(5)
    for key in ("ArrowRight", "ArrowDown", "ArrowDown", "Enter"):
        shown.keyboard.press(key)
    expect(row(shown, "example.org")).to_have_attribute("aria-selected", "true")

    link = re.sub(r"run=\w+&", "", shown.url)
    shown.go_back()
    expect(shown.locator(".row[aria-selected=true]")).to_have_count(0)
    shown.goto(link)
    shown.reload()
    expect(row(shown, "example.org")).to_have_attribute("aria-selected", "true")


def test_it_fits_a_phone_and_follows_the_colour_scheme(shown):
    def background(scheme):
        shown.emulate_media(color_scheme=scheme)
        return shown.evaluate("getComputedStyle(document.body).backgroundColor")

    assert (background("light"), background("dark")) == ("rgb(255, 255, 255)", "rgb(14, 17, 22)")
    shown.set_viewport_size({"width": 375, "height": 700})
    expect(row(shown, "cart.py").locator(".row-time")).to_be_in_viewport(ratio=1)
    expect(shown.get_by_role("navigation")).to_be_hidden()
    shown.get_by_role("button", name="Sessions", exact=True).click()
    shown.get_by_role("link", name=re.compile("^Now")).click()
    expect(shown.get_by_role("heading", name="Now")).to_be_visible()
    expect(shown.get_by_role("navigation")).to_be_hidden()


def test_statuses_have_words_and_background_work_does_not_stretch_the_run(page, site):
    writer, start = site.writer(), ago(HOUR)
    writer.prompt("Ship it", at=start)
    server = writer.call(Shell("npm run dev"), at=start + 2 * SECOND)
    writer.background(server, at=start + 3 * SECOND)
    writer.call(Shell("sleep 99"), at=start + 5 * SECOND)
    writer.deny(writer.ask(Shell("rm -r build"), at=start + 6 * SECOND), at=start + 10 * SECOND)
    site.visit(page, writer)

    expect(rows(page).locator(".bar-label")).to_have_text(
        ["⇢ background · npm run dev", "■ interrupted · sleep 99", "⊘ denied · rm -r build"]
    )
    expect_heading(page, "Run #1 • 10.0s • 3 calls")
    assert place(page, "npm run dev") == near(0.2, 0.1)
    assert place(page, "npm run dev", ".bar-tail") == near(0.2, 0.8)
    page.get_by_role("button", name="Totals").click()
    expect(page.locator(".totals h2")).to_have_text("1 run · 3 calls")
    expect(page.locator(".totals")).not_to_contain_text("npm run dev")  # its end is not known
    page.keyboard.press("Escape")


def test_an_open_call_of_a_stale_session_stops_at_its_runs_end(page, site):
    writer, start = site.writer(), ago(30 * HOUR)
    writer.prompt("Migrate", at=start)
    writer.call(Shell("make migrate"), at=start + 4 * SECOND)
    timed_call(writer, Read("log"), start + 5 * SECOND, 5 * SECOND)
    site.visit(page, writer)

    expect(page.locator(".page-title .pill")).to_have_text("stale")
    expect_heading(page, "Run #1 • 10.0s • 2 calls")
    expect(row(page, "make migrate")).to_contain_text("? no result")
    assert place(page, "make migrate") == near(0.4, 0.6)


def test_a_run_of_no_length_is_drawn(page, site):
    writer, start = site.writer(), ago(HOUR)
    writer.prompt("Quick", at=start)
    timed_call(writer, Read("a.py"), start, 0)
    writer.finish("Done", at=start)
    site.visit(page, writer)
    expect_heading(page, "Run #1 • 0ms • 1 call")
    expect(row(page, "a.py").locator(".bar")).to_have_attribute("data-status", "ok")
    assert place(page, "a.py") == near(0, 0.005)


def test_a_wait_is_drawn_apart_and_a_subagents_calls_nest_live(page, site):
    writer = site.writer()
    writer.prompt("Deploy", at=ago(4 * MINUTE))
    call = writer.ask(Shell("kubectl apply"), at=ago(30 * SECOND))
    site.visit(page, writer)
    expect(row(page, "kubectl")).to_contain_text("needs you")
    expect(row(page, "kubectl").locator(".bar-wait")).to_be_visible()
    expect(page.locator(".figures")).to_contain_text("Waiting for you")
    page.get_by_role("button", name="Totals").click()
    expect(page.locator(".totals")).to_contain_text(re.compile(r"Waiting for you (\d\d\.\ds|\dm)"))
    page.keyboard.press("Escape")

    writer.approve(call)
    expect(row(page, "kubectl")).not_to_contain_text("needs you")
    writer.result(call, "applied")
    child = writer.delegate("Check the pods", "Check")
    child.call(Shell("kubectl get pods"))
    expect(row(page, "get pods")).to_have_attribute("aria-level", "2")
    expect(row(page, "get pods").locator(".bar[data-growing]")).to_be_visible()


def test_ten_runs_have_tabs_and_picking_one_stops_following(page, site):
    writer, start = site.writer(), ago(HOUR)

    def add_run(number, calls=1):
        writer.prompt(f"Task {number}", at=start + number * MINUTE)
        for _ in range(calls):
            timed_call(writer, Read(f"file{number}.py"), start + number * MINUTE + SECOND, 10)
        writer.finish("Done", at=start + number * MINUTE + 2300)

    for number in range(1, 14):
        add_run(number, calls=number != 12)
    site.visit(page, writer)
    tabs = page.get_by_role("tablist", name="Runs").locator(".run-name")
    expect(tabs).to_have_text([f"Run {number}" for number in (13, *range(11, 2, -1))])
    add_run(14)
    expect_heading(page, "Run #14 • 2.3s • 1 call")

    page.get_by_role("button", name="Older runs").click()
    page.get_by_role("link", name=re.compile(r"Task 1\b")).click()
    expect(row(page, "file1.py")).to_be_visible()
    add_run(15)
    expect(tabs.first).to_have_text("Run 15")
    expect_heading(page, "Run #1 • 2.3s • 1 call")
    page.reload()
    expect_heading(page, "Run #1 • 2.3s • 1 call")
    page.get_by_role("button", name="Follow").click()
    expect_heading(page, "Run #15 • 2.3s • 1 call")


def test_only_visible_rows_exist_and_scrolling_stops_following(page, site):
    writer, start = site.writer(), ago(MINUTE)
    writer.prompt("Read everything", at=ago(4 * MINUTE))
    for number in range(300):
        timed_call(writer, Read(f"file{number}.py"), start + number * 100, 50)
    site.visit(page, writer)
    expect(row(page, "file299.py")).to_be_in_viewport()
    assert rows(page).count() < 40
    timed_call(writer, Read("followed.py"), ago(100), 50)
    expect(row(page, "followed.py")).to_be_in_viewport()

    page.locator(".row-scroller").evaluate("list => { list.scrollTop = 26 * 100 }")
    expect(page.get_by_role("button", name="Follow")).to_have_attribute("aria-pressed", "false")
    timed_call(writer, Read("ignored.py"), ago(100), 50)
    expect_heading(page, re.compile("302 calls"))
    expect(row(page, "file100.py")).to_be_in_viewport()

    page.get_by_role("tab", name="Chat").click()
    page.get_by_role("tab", name="Monitor").click()
    expect(row(page, "file100.py")).to_be_in_viewport()
    row(page, "file110.py").click()
    page.reload()
    expect(row(page, "file110.py")).to_be_in_viewport()
    page.get_by_role("button", name="Follow").click()
    expect(row(page, "ignored.py")).to_be_in_viewport()


def test_links_to_what_is_gone_say_so(page, site, finished, console_errors):
    site.visit(page, finished, "?run=gone")
    page.get_by_role("link", name="Go to the newest run").click()
    expect(rows(page)).to_have_count(7)
    expect(page.locator(".notice")).to_have_count(0)
    page.goto(f"{site.url}/#/sessions/0123456789abcdef")
    expect(page.get_by_text("No such session")).to_be_visible()
    leave(page)
    console_errors[:] = [error for error in console_errors if "404" not in error]


def test_a_call_of_hours_folds_so_that_the_brief_ones_can_be_seen(page, site):
    writer, start = site.writer(), ago(30 * HOUR)
    writer.prompt("Train", at=start)
    timed_call(writer, Shell("prepare"), start, 20 * SECOND)
    timed_call(writer, Mcp("cluster", "train", {}), start + 20 * SECOND, 22 * HOUR)
    writer.finish("Trained", at=start + 20 * SECOND + 22 * HOUR)
    site.visit(page, writer)
    expect_heading(page, "Run #1 • 22h • 2 calls")
    assert place(page, "prepare") == near(0, 0.005)
    page.get_by_role("button", name="Fold idle time").click()
    expect(page.locator(".figures")).to_contain_text("21h 59m in 1 fold")
    assert place(page, "prepare") == near(0, 20 / 82)


def test_recorded_scripts_nest_and_inferred_times_are_marked(page, site):
    sessions = site.get("/api/sessions", agent="codex")["sessions"]
    calls = [call for session in sessions for call in site.calls(session["id"])]

    def open_first(field):
        call = next(call for call in calls if call[field])
        site.open(page, call["session_id"], f"monitor?call={call['id']}")
        return page.locator(f"[data-row-id='{call['id']}']")

    expect(open_first("parent_call_id")).to_have_attribute("aria-level", "2")
    inferred = open_first("approximate")
    expect(inferred.locator(".row-time")).to_have_text(re.compile(r"^~\d"))
    inferred.hover()
    expect(page.get_by_role("tooltip")).to_contain_text("Approximate")

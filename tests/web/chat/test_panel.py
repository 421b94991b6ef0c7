import re

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Edit, Mcp, Native, Read, Shell, Write
from tests.agents.claude_code.test_saved_outputs import preview
from tests.support.browser import wait_for_draw
from tests.web.site import panel, section, transcript


def test_a_running_call_ticks_and_its_panel_fills_in_when_it_ends(site, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    writer = site.writer()
    writer.prompt("Test it")
    site.open_chat(page, writer)
    call = writer.call(Shell(f"cd {writer.cwd} && pytest -q"))
    badge = page.locator(".badge")
    expect(badge).to_have_accessible_name("Bash, pytest -q, running")
    first = badge.locator(".badge-time").inner_text()
    expect(badge.locator(".badge-time")).not_to_have_text(first)
    page.emulate_media(reduced_motion="no-preference")
    expect(badge).to_have_css("animation-name", "badge-pulse")
    page.emulate_media(reduced_motion="reduce")
    expect(badge).to_have_css("animation-name", "none")

    badge.press("Enter")
    expect(panel(page).locator(".pill")).to_have_text("running")
    expect(section(page, "Command")).to_be_visible()
    expect(section(page, "Output")).to_be_hidden()
    writer.result(call, "\x1b[31m1 failed\x1b[0m, 2 passed", exit_code=1)
    expect(section(page, "Output").locator("[data-ink=red]")).to_have_text("1 failed")
    expect(panel(page).locator(".pill")).to_have_text("failed · exit 1")
    expect(badge).to_have_accessible_name(re.compile(r"Bash, pytest -q, failed, [\d.]+m?s"))

    panel(page).get_by_role("button", name="Copy output").click()
    expect(panel(page).get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "Exit code 1\n1 failed, 2 passed"
    panel(page).get_by_role("button", name="Close").click()
    expect(panel(page)).to_be_hidden()
    expect(badge).to_be_focused()
    expect(page.get_by_role("button", name="Subagents (")).to_be_hidden()


def test_files_json_images_and_cut_bodies_are_each_shown_their_way(site, page):
    writer = site.writer()
    writer.prompt("Look around")
    writer.result(writer.call(Write("a.py", "import os\n")), "Written")
    writer.result(writer.call(Mcp("db", "query", {"sql": "select 1\nfrom t"})), '{"rows":[1]}')
    writer.result(writer.call(Read("logo.png")), "[image: image/png, 12345 bytes]")
    writer.result(writer.call(Shell("yes")), f"first {'y' * 78}\n" * 15_000 + "the last line")
    site.open_chat(page, writer)
    expect(page.locator(".badge[data-state=ok]")).to_have_count(4)

    page.keyboard.press("j")
    expect(section(page, "File")).to_contain_text("/home/dev/shop/a.py")
    expect(section(page, "Content").locator("[data-ink=keyword]")).to_have_text("import")
    page.keyboard.press("j")
    expect(panel(page).get_by_role("heading")).to_have_text("db: query")
    expect(section(page, "Input").locator("pre")).to_have_text('{ "sql": "select 1 from t" }')
    expect(section(page, "Result").locator("pre")).to_have_text('{ "rows": [ 1 ] }')
    page.keyboard.press("j")
    expect(panel(page).locator(".attachment")).to_contain_text("image/png · 12.3 kB")
    page.keyboard.press("j")
    expect(panel(page).locator(".remark")).to_contain_text(["only its start and end", "plain text"])
    assert panel(page).locator(".output").evaluate("(it) => it.textContent.slice(-14)") == "\nthe last line"
    page.keyboard.press("j")
    expect(page.locator(".toast")).to_have_text("No later call")


def test_the_tree_grows_live_at_any_depth_and_a_missing_child_leads_to_its_badge(site, page):
    writer = site.writer()
    writer.prompt("Delegate")
    lost = writer.call(Native("Agent", {"description": "Lost one", "prompt": "Vanish"}))
    writer.result(lost, "Gone")
    site.open_chat(page, writer)
    page.get_by_role("button", name="Subagents (1)").click()
    inner = writer.delegate("Outer one", "Go on").delegate("Inner one", "Go deeper")
    nodes = page.get_by_role("treeitem")
    expect(nodes).to_contain_text(["Lost oneok", "Outer onerunning", "Inner onerunning"])
    expect(nodes.last).to_have_attribute("aria-level", "2")
    inner.finish("Found")
    expect(nodes.last).to_contain_text("Inner oneok")

    expect(nodes.first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".badge[aria-current]")).to_contain_text("Lost one")
    expect(panel(page)).to_contain_text("No transcript of the subagent was found")
    expect(panel(page).get_by_role("link", name="View session")).to_be_hidden()

    page.get_by_role("button", name="Subagents (3)").click()
    expect(nodes.first).to_be_focused()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(transcript(page)).to_contain_text("Go on")
    expect(section(page, "Result")).to_contain_text("Found")


def test_the_list_of_keys_opens_but_not_while_typing(site, page):
    page.goto(f"{site.url}/#/")
    keys = page.get_by_role("dialog", name="Keyboard shortcuts")
    page.get_by_role("combobox", name="Search").press_sequentially("what/ever?")
    expect(page.locator(".search-summary")).to_have_text("Nothing found for “what/ever?”")
    expect(keys).to_be_hidden()
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(keys).to_contain_text("Next failure")
    page.keyboard.press("Escape")
    expect(keys).to_be_hidden()


def open_call(site, page, tool, result, query=""):
    writer = site.writer()
    writer.prompt("Look")
    writer.result(writer.call(tool), result)
    site.open_chat(page, writer)
    page.goto(f"{site.url}/{page.locator('.badge[data-state=ok]').get_attribute('href')}{query}")


def test_output_keeps_its_columns_until_it_is_wrapped(site, page):
    open_call(site, page, Shell("docker ps"), "COLUMN    " * 30)
    output = section(page, "Output").locator("pre")
    overflows = "(it) => it.scrollWidth > it.clientWidth"
    assert output.evaluate(overflows)
    page.get_by_role("button", name="Wrap output", pressed=False).click()
    assert not output.evaluate(overflows)
    page.get_by_role("button", name="Wrap output", pressed=True).click()
    assert output.evaluate(overflows)


@pytest.mark.parametrize(
    ("tool", "header", "row", "count"),
    [
        (Shell("seq"), "\n\n", "\x1b[32mrow\x1b[0m {}", 3000),
        (Shell("seq"), "\n\n", "row {}", 40_000),
        (Read("a.txt"), "<path>a.txt</path>\n<content>\n", "{0}: row {0}", 3000),
    ],
    ids=["coloured", "plain", "file"],
)
def test_the_panel_opens_at_a_line_of_the_result(site, page, tool, header, row, count):
    rows = "\n".join(map(row.format, range(3, count)))
    open_call(site, page, tool, header + rows, f"&line={count - 500}")
    expect(page.locator(".marked-line")).to_have_text(f"row {count - 500}")
    expect(page.locator(".marked-line")).to_be_in_viewport()
    page.goto(page.url.replace(f"line={count - 500}", "line=7"))
    expect(page.locator(".marked-line")).to_have_text("row 7")
    expect(page.locator(".marked-line")).to_be_in_viewport()


def test_a_read_has_room_for_long_line_numbers_and_its_name_keeps_a_comma(site, page):
    open_call(site, page, Read("Smith, J/notes, old.txt"), "99999→a\n100000→b")
    expect(page.locator(".badge-summary")).to_have_text("notes, old.txt")
    expect(page.locator(".code-line")).to_have_text(["a", "b"])
    gap = """(line) => {
      const pen = document.createElement("canvas").getContext("2d");
      const { font, paddingLeft } = getComputedStyle(line);
      pen.font = font;
      return parseFloat(paddingLeft) - pen.measureText(line.dataset.gutter).width;
    }"""
    assert page.locator(".code-line").last.evaluate(gap) > 12


def test_on_a_phone_the_panel_makes_way_for_the_other_view(site, page):
    open_call(site, page, Shell("make"), "made")
    expect(section(page, "Output")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 800})  # as when it is turned upright
    wait_for_draw(page)
    panel(page).get_by_role("link", name="Show in waterfall").click()
    expect(panel(page)).to_be_hidden()
    page.get_by_role("tabpanel", name="Monitor").locator("[data-call-id]").first.locator("..").click()
    panel(page).get_by_role("link", name="Show in chat").click()
    expect(panel(page)).to_be_hidden()
    page.locator(".badge[aria-current]").click()
    expect(section(page, "Output")).to_be_visible()


def test_an_edit_of_only_the_last_newline_says_so(site, page):
    open_call(site, page, Edit("a.py", "x = 1", "x = 1\n"), "ok")
    expect(section(page, "Change")).to_contain_text("The last newline was added")


def test_a_large_output_is_not_read_from_another_folder_that_the_transcript_names(site, page, tmp_path):
    elsewhere = tmp_path / "tool-results" / "out.txt"
    elsewhere.parent.mkdir()
    elsewhere.write_text("A private file")
    open_call(site, page, Shell("seq"), preview(elsewhere))
    expect(section(page, "Output")).to_contain_text("Preview (first 2KB)")
    expect(panel(page)).not_to_contain_text("A private file")

"""What the page says of output, processes, deaths and outages."""

import re

import pytest
from playwright.sync_api import expect

from runfall.clock import wall_clock
from runfall.events import CallAbandoned, CallBegan, Presence, RequestFailed, Said, TaskEnded
from tests.support.stage import MINUTE, SECOND, ago
from tests.web.site import lanes, panel, section

SET_SOURCE = """async (source) => {
  const { status } = await import("./data/status.js");
  status.update({ ...status.latest, sources: [{ ...status.latest.sources[0], ...source }] });
}"""


def rows(page):
    return page.locator(".rows .row")


def header(page):
    return page.locator(".page-header")


def numbered(count):
    return "".join(f"\x1b[32mok\x1b[0m test {number}\n" for number in range(1, count + 1))


def test_the_last_line_and_its_age_are_on_the_lane_and_the_row(page, desk):
    agent = desk.agent("Tests")
    call = agent.call("pytest")
    agent.observed(call, "busy", "2 cores")
    agent.prints(call, "10%\r<b>60%</b>", at=ago(20 * SECOND))
    expect(lanes(page)).to_contain_text(re.compile(r"busy, 2 cores.*pytest<b>60%</b>printed \d\ds ago"))

    lanes(page).get_by_role("link", name="Tests").click()
    expect(rows(page)).to_contain_text(re.compile(r"pytest · busy, 2 cores · printed \d\ds ago · <b>60%</b>"))
    agent.result(call)
    expect(rows(page)).not_to_contain_text("60%")


def test_the_tail_has_colours_and_follows_unless_it_is_being_read(page, desk):
    agent = desk.agent("Tests")
    call = agent.call("pytest")
    agent.prints(call, numbered(100))
    lanes(page).get_by_role("link", name="pytest").click()
    tail = section(page, "Output so far")
    expect(tail.locator("[data-ink=green]").last).to_be_in_viewport()

    agent.prints(call, numbered(200))
    expect(tail.locator("[data-ink=green]").nth(199)).to_be_in_viewport()

    tail.locator(".tail").evaluate("(element) => element.scrollTo(0, 0)")
    expect(tail.get_by_role("button", name="Follow")).to_be_visible()
    with page.expect_response(re.compile("/rendered")):
        agent.prints(call, numbered(300))
    expect(tail.locator("[data-ink=green]").first).to_be_in_viewport()
    tail.get_by_role("button", name="Follow").click()
    expect(tail.locator("[data-ink=green]").nth(299)).to_be_in_viewport()

    agent.result(call, "300 passed")
    expect(section(page, "Output")).to_contain_text("300 passed")
    expect(tail).to_be_hidden()


def test_a_stuck_call_has_its_cause_and_is_stuck_in_every_place(page, desk):
    agent = desk.agent("Migrate", 3 * MINUTE)
    call = agent.call("make migrate")
    agent.observed(call, "lock", "held by psql (41872)", quiet_since=ago(2 * MINUTE))
    cause = "behind a lock, held by psql (41872)"
    expect(lanes(page, "Needs you")).to_contain_text(f"{cause}observed")

    lanes(page).get_by_role("link", name="make migrate").click()
    for place in (header(page), panel(page), rows(page)):
        expect(place.locator(".pill").first).to_have_text(re.compile(r"^\W*stuck$"))
        expect(place).to_contain_text(cause)
    expect(page.get_by_role("region", name="Needs you")).to_contain_text("stuck · ")
    expect(page).to_have_title("(1) Migrate · runfall")

    agent.observed(call, "busy")
    expect(header(page).locator(".pill")).to_have_text("working")
    expect(panel(page).locator(".pill").first).to_have_text("running")
    expect(page).to_have_title("Migrate · runfall")


def test_a_verdict_from_times_alone_is_worded_as_a_guess(page, desk):
    desk.agent("Unseen", 7 * MINUTE).call("make")
    expect(lanes(page)).to_contain_text(re.compile("looks stuck · .*by the clock alone"))


def test_background_work_stays_on_the_lane_and_its_failure_reaches_the_row(page, desk):
    agent = desk.agent("Serve", 20 * MINUTE)
    agent.observed(agent.leave_running("uvicorn app"), "listening", "port 8000")
    agent.observed(agent.leave_running("make slow"), "busy")
    agent.finish()
    page.reload()
    expect(lanes(page, "Working")).to_contain_text(
        re.compile("in the background · .*make slow.*In the background: uvicorn app, listening on port 8000")
    )

    lanes(page).get_by_role("link", name="Serve").click()
    agent.tell(TaskEnded(session=agent.name, task="make slow", ts=wall_clock(), status="error", exit_code=3))
    expect(rows(page).last).to_contain_text("✕ exit 3 · make slow")


def test_a_polled_command_is_one_piece_of_work(page, desk):
    agent = desk.agent("Build", 3 * MINUTE)
    agent.leave_running("cargo build")
    poll = {"name": "write_stdin", "polls": "cargo build", "after": MINUTE}
    agent.result(agent.step(CallBegan, **poll))
    agent.step(CallBegan, **poll)
    expect(lanes(page)).to_contain_text(re.compile(r"working · 3m.*cargo build"))
    expect(lanes(page).locator("a.piece")).to_have_count(1)

    lanes(page).get_by_role("link", name="Build", exact=True).click()
    expect(page.locator(".rows .row[aria-level='1']")).to_contain_text(["cargo build"])
    expect(page.locator(".rows .row[aria-level='2']")).to_have_count(2)


def test_failing_requests_are_retrying_and_not_working(page, desk):
    agent = desk.agent("Limited", 2 * MINUTE)
    for attempt in (1, 2, 3):
        agent.step(RequestFailed, attempt=attempt, cause="429", after=20 * SECOND)
    expect(lanes(page, "Needs you")).to_contain_text(re.compile(r"retrying429.*attempt 3"))


def test_a_death_is_still_told_in_the_header_once_seeing_it_has_dismissed_it(page, desk):
    agent = desk.agent("Killed")
    agent.call("make")
    agent.tell(Presence(session=agent.name, ts=wall_clock(), state="gone", watched=True))
    expect(lanes(page, "Needs you")).to_contain_text(re.compile("died · .*during a call.*make"))

    lanes(page).get_by_role("link", name="Killed").click()
    expect(page).to_have_title("Killed · runfall")
    expect(header(page).locator(".pill")).to_have_text("died")


def test_an_agent_at_its_prompt_is_told_from_one_that_has_exited(page, desk):
    agent = desk.agent("Done")
    agent.seen()
    agent.finish_now()
    expect(lanes(page)).to_contain_text("at its prompt")
    agent.seen(alive=False)
    expect(lanes(page)).to_contain_text("exited")


@pytest.mark.usefixtures("separate_modules")
def test_the_footnote_goes_once_the_process_is_seen(page, desk):
    page.evaluate("""async () => {
      const { status } = await import("./data/status.js");
      status.agent = () => ({ label: "Acme", records_waiting: false });
    }""")
    agent = desk.agent("Unseen")
    expect(page.locator(".now footer")).to_have_text("Acme does not record when it waits for approval.")
    agent.seen()
    expect(page.locator(".now footer")).to_be_hidden()


def test_an_unreachable_lane_stops_and_says_why(page, desk):
    agent = desk.agent("Far", 9 * MINUTE)
    agent.call("make")
    expect(page.locator(".piece[data-growing]")).to_have_count(1)
    reason = "The gateway is unreachable"
    agent.tell(Presence(session=agent.name, ts=wall_clock(), state="unreachable", waiting_for=reason))
    expect(lanes(page, "Unreachable")).to_contain_text(reason)
    expect(page.locator(".piece[data-growing]")).to_have_count(0)
    expect(header(page)).to_contain_text("1 unreachable")
    expect(page).to_have_title("runfall")


@pytest.mark.usefixtures("separate_modules")
def test_all_is_not_quiet_while_a_source_is_down(page, desk):
    desk.agent("Old", 60 * MINUTE).finish()
    expect(header(page)).to_contain_text("All quiet")
    for source in ({"state": "connecting"}, {"name": "nats", "agent": None, "state": "error"}):
        page.evaluate(SET_SOURCE, {"location": f"far-{source['state']}", **source})
        expect(page.get_by_role("main")).to_contain_text(re.compile(f"Cannot see .*far-{source['state']}"))
        expect(header(page)).to_contain_text("Nothing is running that runfall can see.")


def test_a_call_that_the_model_went_on_without_stops_growing_on_the_board(page, desk):
    agent = desk.agent("Dropped", 4 * MINUTE)
    agent.tell(CallAbandoned(session=agent.name, key=agent.call("make")))
    agent.step(Said, role="assistant", text="Never mind", after=MINUTE)
    track = lanes(page).locator(".track")
    piece = track.locator(".piece[data-status=interrupted]")
    expect(piece).to_have_attribute("title", re.compile("interrupted · 1m$"))
    assert 0.19 < piece.bounding_box()["width"] / track.bounding_box()["width"] < 0.21


def test_a_tooltip_gives_the_exit_code_of_background_work(page, desk):
    agent = desk.agent("Build")
    agent.leave_running("make")
    agent.tell(TaskEnded(session=agent.name, task="make", ts=agent.ts + SECOND, status="error", exit_code=2))
    page.goto(f"{desk.url}/#/sessions/{agent.id}/monitor")
    rows(page).hover()
    expect(page.get_by_role("tooltip")).to_contain_text("failed · exit 2")

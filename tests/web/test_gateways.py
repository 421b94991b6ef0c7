"""Sessions that gateways list."""

from playwright.sync_api import expect

from tests.agents.openclaw.gateway.test_subscription import GROUP, SEPTEMBER, long_after
from tests.support.browser import visited
from tests.support.gateway import TOKEN, Gateway, RefusalError
from tests.support.server import Server, wait_for


def test_each_gateways_main_session_has_its_name(tmp_path, page):
    with Gateway(SEPTEMBER) as den, Gateway("2026.7.35") as lab:
        long_after(den)
        long_after(lab)
        gateways = ("--gateway", f"den={den.url}", "--gateway", f"lab={lab.url}", "--gateway-token", TOKEN)
        with visited(Server(tmp_path, *gateways), page) as server:
            page.goto(server.url)
            for name in ("Main · den", "Main · lab"):
                expect(page.locator(".session-name", has_text=name)).to_be_visible()


def test_an_unread_session_says_so_and_its_error_goes_when_its_history_comes(tmp_path, page, console_errors):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        gateway.refusals["chat.history"] = RefusalError("UNAVAILABLE", "busy")
        with visited(Server(tmp_path, "--gateway", gateway.url, "--gateway-token", TOKEN), page) as server:
            (session,) = wait_for(lambda: server.get("/api/sessions", key=GROUP)["sessions"])
            page.goto(f"{server.url}/#/sessions/{session['id']}/chat")
            expect(page.get_by_text("The transcript could not be loaded")).to_be_visible()
            expect(page.locator(f'.session-item[data-session-id="{session["id"]}"]')).to_contain_text(
                "not read yet"
            )
            page.get_by_label("Search all sessions").fill("notes")
            expect(page.locator(".search-summary")).to_contain_text("3 sessions not read yet")

            gateway.refusals.clear()
            gateway.drop()
            wait_for(lambda: server.get(f"/api/sessions/{session['id']}")["run_count"], "its history")
            expect(page.get_by_text("The transcript could not be loaded")).to_be_hidden()
            (run,) = server.get(f"/api/sessions/{session['id']}/runs")["runs"]
            expect(page.locator(".chat")).to_contain_text(run["user_prompt"])
            assert all("502" in str(error) for error in console_errors)
            console_errors.clear()

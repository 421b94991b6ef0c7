"""Signing in, proxies and first starts: the page works, or it says why it does not."""

import re

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.browser import leave, visited
from tests.support.proxy import HOST, UPGRADE, Proxy
from tests.support.server import Server
from tests.support.stage import MINUTE, Stage
from tests.web.site import started


@pytest.fixture
def refused_page(page, console_errors):
    """A page that may log refused requests, but no other error."""
    yield page
    leave(page)
    page.context.clear_cookies()
    refusal = re.compile("Failed to load resource|WebSocket connection to")
    console_errors[:] = [error for error in console_errors if not refusal.match(error)]


def building(stage):
    writer = started(stage, "Build", MINUTE)
    writer.call(Shell("make"))
    return f"#/sessions/{stage.session_id(writer)}/monitor"


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_signing_in_returns_to_the_link_and_a_new_token_asks_again(refused_page, tmp_path):
    page = refused_page
    with visited(Stage(tmp_path, token="first+one"), page) as stage:
        link = f"{stage.url}/{building(stage)}"
        assert page.goto(link).status == 401
        sign_in(page, "guess")
        expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
        sign_in(page, "first+one")
        expect(page.locator(".rows .row")).to_contain_text("make")
        assert page.url == link

        stage.stop()
        successor = Server(tmp_path, token="second")
        successor.port = stage.port
        with visited(successor, page):
            expect(page).to_have_title("Sign in to runfall")
            assert "Build" not in page.content()
            sign_in(page, "second")
            expect(page.locator(".rows .row")).to_contain_text("make")


def test_behind_a_proxy_that_strips_the_prefix_monitor_it_works(refused_page, tmp_path):
    stage = Stage(tmp_path, "--public-url", "http://tools.example/monitor/", token="secret")
    with stage, Proxy(tmp_path, stage, HOST, UPGRADE, prefix="/monitor/") as proxy:
        refused_page.goto(proxy.url + building(stage))
        sign_in(refused_page, "secret")
        expect(refused_page.locator(".rows .row")).to_contain_text("make")


def test_a_proxy_without_the_upgrade_headers_is_named(refused_page, site, tmp_path):
    with Proxy(tmp_path, site, HOST) as proxy:
        refused_page.goto(proxy.url)
        expect(refused_page.locator(".banner")).to_contain_text("A proxy must pass on the Upgrade")
        expect(refused_page.get_by_role("main").get_by_text("Loading…")).to_be_hidden()


def test_a_proxy_without_the_host_header_is_named(refused_page, site, tmp_path):
    with Proxy(tmp_path, site, UPGRADE) as proxy:
        refused_page.goto(proxy.url)
        expect(refused_page.get_by_text("have the proxy pass on the Host header")).to_be_visible()


def test_a_prefix_without_its_slash_is_named(refused_page, site, tmp_path):
    with Proxy(tmp_path, site, HOST, UPGRADE, prefix="/tools") as proxy:
        refused_page.goto(proxy.url)
        expect(refused_page.get_by_text("end the address with a slash")).to_be_visible()


def test_the_limit_of_subscribers_is_named_until_there_is_room(refused_page, tmp_path):
    page = refused_page
    with visited(Stage(tmp_path, "--max-subscribers", 2), page) as stage:
        link = building(stage)
        with stage.subscribe():
            page.goto(stage.url)
            expect(page.locator(".connection")).to_have_text("Live")
            page.goto(f"{stage.url}/{link}")
            expect(page.locator(".banner")).to_contain_text("raise --max-subscribers")
            expect(page.locator(".connection")).to_have_text("Disconnected")
            expect(page.get_by_role("main").get_by_text("Loading…").filter(visible=True)).to_have_count(0)
        expect(page.locator(".rows .row")).to_contain_text("make")
        expect(page.locator(".banner")).to_be_hidden()


def test_a_mistyped_folder_is_to_be_checked_and_the_demo_is_offered_in_both_spellings(page, tmp_path):
    with visited(Stage(tmp_path, "--codex", tmp_path / "codx"), page) as stage:
        page.goto(stage.url)
        expect(page.get_by_role("button", name="1 to check")).to_have_attribute("data-tone", "warn")
        expect(page.locator(".notice .command")).to_have_text(["runfall demo", "scripts/run demo"])


def test_an_agent_that_is_not_installed_is_nothing_to_check(page, tmp_path):
    with visited(Server(tmp_path), page) as server:
        page.goto(server.url)
        expect(page.get_by_role("button", name="0 sources", exact=True)).to_be_visible()

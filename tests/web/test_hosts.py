"""Sessions that other machines forward."""

import re

from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.broker import Broker, Forwarder
from tests.support.browser import visited
from tests.support.server import wait_for
from tests.support.stage import Stage
from tests.web.site import lanes


def test_the_page_says_that_a_machine_has_stopped_and_keeps_its_bodies(tmp_path, page):
    with Broker(tmp_path) as broker:
        runner = Forwarder(tmp_path / "ci", broker.url, "ci", "--no-bodies")
        writer = runner.writer()
        writer.prompt("Build it")
        writer.call(Shell("make"))
        with runner:
            wait_for(lambda: broker.ask(has_messages))
            assert runner.stop() == 0
        with visited(Stage(tmp_path, "--nats", broker.url), page) as desk:
            desk.visit(page, writer)
            expect(page.get_by_text("ci has stopped forwarding: this is the last it sent.")).to_be_visible()
            expect(page.get_by_text("Inputs, results and text stay on ci")).to_be_visible()
            expect(page.locator(".bar[data-status=open]")).to_have_count(1)
            expect(page.locator(".bar[data-growing]")).to_have_count(0)

            page.keyboard.press("b")
            expect(lanes(page, "Unreachable")).to_contain_text(re.compile("ci has stopped forwarding.*Bash"))
            expect(page.get_by_text("Cannot see ci.")).to_have_count(0)


async def has_messages(jetstream):
    return any(stream.state.messages for stream in await jetstream.streams_info())

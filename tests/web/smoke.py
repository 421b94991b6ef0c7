"""A walk through the page, for the browsers that the other tests do not use."""

from runfall.demo.writers.transcript import Shell
from tests.support.stage import MINUTE, Stage
from tests.support.webdriver import ENTER
from tests.web.site import started


def sign_in_and_use_now_monitor_and_chat(browser, folder):
    with Stage(folder, token="secret") as stage:
        writer = started(stage, "Build", MINUTE)
        call = writer.call(Shell("make"))
        session = f"{stage.url}/#/sessions/{stage.session_id(writer)}"

        browser.goto(f"{session}/monitor")
        browser.click("#token")
        browser.type("secret" + ENTER)
        browser.wait_to_show(".bar[data-growing]")
        assert browser.evaluate("location.href") == f"{session}/monitor"

        browser.click(".brand")
        browser.wait_to_show("li.lane", "make")

        browser.goto(f"{session}/monitor")
        browser.wait_to_show(".bar[data-growing]")
        writer.result(call, "built")
        browser.wait_to_show(".bar[data-status=ok]")
        browser.click(".rows .row")
        browser.wait_to_show("[aria-label='Call details']", "built")

        browser.goto(f"{session}/chat")
        writer.finish("It is **done**.")
        browser.wait_to_show("[aria-label=Transcript] strong", "done")
        browser.goto("about:blank")

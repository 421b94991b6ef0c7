"""Runs only when it is named, as it needs the Debian packages webkit2gtk-driver and xvfb."""

from tests.support.webdriver import Display, WebKit
from tests.web.smoke import sign_in_and_use_now_monitor_and_chat


def test_the_page_works_in_webkit(tmp_path):
    with Display(tmp_path) as display, WebKit(tmp_path, display.name) as webkit:
        sign_in_and_use_now_monitor_and_chat(webkit, tmp_path)

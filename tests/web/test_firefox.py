from tests.support.webdriver import Firefox
from tests.web.smoke import sign_in_and_use_now_monitor_and_chat


def test_the_page_works_in_firefox(tmp_path):
    with Firefox(tmp_path) as firefox:
        sign_in_and_use_now_monitor_and_chat(firefox, tmp_path)
    assert firefox.errors == []

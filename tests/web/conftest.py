import pytest

from tests.support.browser import console_errors, leave, page, tab, visited
from tests.support.stage import Stage
from tests.web.desk import Desk
from tests.web.site import Site

__all__ = ["console_errors", "page", "tab"]

SCRIPT = "text/javascript"


@pytest.fixture(scope="package")
def site(tmp_path_factory, tab):
    """Shared, for tests that look at one session of their own."""
    with visited(Site(tmp_path_factory.mktemp("site")), tab) as server:
        yield server


@pytest.fixture
def separate_modules(page):
    """For tests that import a module of the running page."""
    page.route("**/bundle.js", lambda route: route.fulfill(body='import "./main.js";', content_type=SCRIPT))
    yield
    page.unroute("**/bundle.js")


@pytest.fixture
def empty_stage(tmp_path, page):
    """For tests that look at all sessions, or stop the server."""
    with visited(Stage(tmp_path), page) as server:
        yield server


@pytest.fixture
def desk(tmp_path, page):
    """For tests that send events themselves, as the probe does."""
    with Desk(tmp_path) as server:
        page.goto(server.url)
        yield server
        leave(page)

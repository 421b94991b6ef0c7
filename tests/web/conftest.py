import pytest

from tests.support.browser import browser, console_errors, page
from tests.support.stage import Stage

__all__ = ["browser", "console_errors", "page"]


@pytest.fixture(scope="package")
def stage(tmp_path_factory):
    """Shared, for tests that look at one session of their own."""
    with Stage(tmp_path_factory.mktemp("stage")) as server:
        yield server.wait_indexed()


@pytest.fixture
def empty_stage(tmp_path, page):
    """For tests that look at all sessions, or stop the server."""
    with Stage(tmp_path) as server:
        yield server.wait_indexed()
        page.close()  # or it would log that the server has gone

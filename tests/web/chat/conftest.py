import pytest

from tests.support.browser import visited
from tests.web.chat.site import Site


@pytest.fixture(scope="package")
def site(tmp_path_factory, tab):
    with visited(Site(tmp_path_factory.mktemp("site")), tab) as server:
        yield server

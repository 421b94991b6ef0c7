import pytest

from tests.web.chat.site import Site


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as server:
        yield server.wait_indexed()

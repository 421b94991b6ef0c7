import pytest

from tests.faults.homes import Homes


@pytest.fixture
def homes(tmp_path):
    with Homes(tmp_path) as homes:
        yield homes

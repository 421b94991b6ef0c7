import pytest

from tests.support.served import Served


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path) as server:
        yield server

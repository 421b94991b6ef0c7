from contextlib import ExitStack

import pytest

from tests.probe.desk import Desk


@pytest.fixture
def desk(tmp_path):
    with ExitStack() as cleanup, Desk(tmp_path, cleanup) as desk:
        yield desk

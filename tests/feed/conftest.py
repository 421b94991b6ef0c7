import pytest

from tests.support.pipeline import Pipeline


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline(tmp_path / "data") as pipeline:
        yield pipeline

import pytest

from runfall.insights import Filter, gather


@pytest.fixture
def insights(pipeline):
    def ask(zone=None, **wanted):
        with pipeline.store.reader.transaction() as db:
            return gather(db, Filter(**wanted), zone)

    return ask

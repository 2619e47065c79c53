import pytest

from collector.query.prices import ModelPrice, Prices
from collector.store.duckdb.store import DuckDbStore
from tests.collector.query import shop as sample


@pytest.fixture(scope="session")
def span_store(tmp_path_factory):
    prices = Prices({"House-Model": ModelPrice(input=2, output=10, cache_read=0.5)})
    store = DuckDbStore(tmp_path_factory.mktemp("filters") / "spans.duckdb", prices)
    yield store
    store.close()


@pytest.fixture(scope="session")
def shop(span_store):
    return sample.shop(span_store)

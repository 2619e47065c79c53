import pytest

from collector.query.prices import ModelPrice, Prices
from tests.collector.query import shop as sample
from tests.support.stores import STORES

PRICES = Prices({"House-Model": ModelPrice(input=2, output=10, cache_read=0.5)})


@pytest.fixture(scope="session")
def span_stores(tmp_path_factory):
    """One of each kind."""
    opened = {kind: make(tmp_path_factory.mktemp(kind), PRICES) for kind, make in STORES.items()}
    yield opened
    for store in opened.values():
        store.close()


@pytest.fixture(scope="session", params=STORES)
def span_store(request, span_stores):
    return span_stores[request.param]


@pytest.fixture(scope="session")
def shop(span_store):
    return sample.shop(span_store)

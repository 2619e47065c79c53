import pytest

from collector.query.prices import Prices
from collector.store.duckdb.store import DuckDbStore
from curation.database import Database
from curation.datasets.service import Datasets
from curation.review.service import Reviews


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """The service without a server around it."""
    folder = tmp_path_factory.mktemp("datasets")
    database = Database(folder / "curation.db")
    spans = DuckDbStore(folder / "spans.duckdb", Prices({}))
    yield Datasets(database, spans)
    spans.close()
    database.close()


@pytest.fixture(scope="module")
def reviews(datasets):
    return Reviews(datasets)


@pytest.fixture
def name(project):
    return project

"""Each kind of span store, opened in a folder."""

from collector.query.prices import Prices
from collector.store.duckdb.store import DuckDbStore

STORES = {"duckdb": lambda folder: DuckDbStore(folder / "spans.duckdb", Prices({}))}

"""DuckDB's dialect."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from collector.query.catalog import Catalog
from collector.query.prices import Prices
from collector.query.select import Query


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: list[Any]
    tables: dict[str, pa.Table]
    """Long lists of values, which the SQL reads by these names."""


def duckdb_statement(query: Query, catalog: Catalog, prices: Prices) -> Statement:
    raise NotImplementedError

"""Opens the span store that the settings name."""

import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING

from collector.errors import InvalidInputError
from collector.otlp.format_2 import upgrade_spans
from collector.query.prices import Prices
from collector.store.clickhouse.address import parse_address
from collector.store.duckdb.store import DuckDbStore
from collector.store.limits import QueryLimits
from spanmill.server.data_folder import DataFolder
from spanmill.server.settings import Settings

if TYPE_CHECKING:
    from collector.store.clickhouse.store import ClickHouseStore

log = logging.getLogger(__name__)


def open_duckdb(settings: Settings, folder: DataFolder, not_before: int = 0) -> DuckDbStore:
    return DuckDbStore(folder.spans_file, Prices(settings.prices), _limits(settings), not_before)


def open_clickhouse(settings: Settings) -> "ClickHouseStore":
    address = parse_address(settings.span_store or "")
    if not find_spec("clickhouse_connect") or (address.folder and not find_spec("chdb")):
        extra = "chdb" if address.folder else "clickhouse"
        raise InvalidInputError(f"This span store needs `pip install 'spanmill[{extra}]'`.")
    from collector.store.clickhouse.store import ClickHouseStore

    prices, limits = Prices(settings.prices), _limits(settings)
    store = ClickHouseStore(
        address, prices, limits, upgrade_spans if settings.role == "all" else None
    )
    log.info("Spans are kept by %s.", address)
    return store


def _limits(settings: Settings) -> QueryLimits:
    return QueryLimits(settings.limits.query_seconds, settings.limits.query_memory_mib)

"""Reading back what a server stored."""

from contextlib import closing

from collector.query.prices import Prices
from collector.query.select import Query
from collector.store.duckdb.store import DuckDbStore
from collector.store.span import spans_from


def listed_spans(server, project, **options):
    """Through the running server's span list, newest first."""
    spans, params = [], {"limit": 1000}
    while True:
        response = server.http.get(f"/v1/projects/{project}/spans", params=params, **options)
        if response.status_code == 404:
            return spans
        spans += response.raise_for_status().json()["data"]
        if not (cursor := response.json()["next_cursor"]):
            return spans
        params["cursor"] = cursor


def spans_on_disk(server):
    """Every span in the data folder of a server that has stopped."""
    with closing(DuckDbStore(server.data_dir / "spans.duckdb", Prices({}))) as store:
        return spans_from(store.select(Query(None, whole_rows=True)))

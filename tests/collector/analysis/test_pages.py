from contextlib import closing

import pytest

from collector.analysis.selection import Selection
from collector.analysis.sessions import session_page
from collector.analysis.spans import span_page
from collector.otlp.ingest import Ingest
from collector.store.finder import SpanFinder
from tests.support.otlp import request, span
from tests.support.stores import STORES


@pytest.fixture(scope="module", params=STORES)
def finder(request, tmp_path_factory):
    with closing(STORES[request.param](tmp_path_factory.mktemp("store"))) as store:
        _fill(store)
        yield SpanFinder(store, lambda _: ())


def _fill(store):
    with closing(Ingest(store)) as ingest:
        for n in range(5):
            attributes = {"input.value": "é" * 6_000_000, "session.id": f"chat-{n}"}
            ingest.export(request("app", span(str(n), None, attributes, at=n)).SerializeToString())


def test_a_page_of_large_spans_ends_early_and_loses_none(finder):
    first = span_page(finder, Selection("app"))
    rest = span_page(finder, Selection("app"), cursor=first.next_cursor)
    assert [[item.name for item in page.items] for page in (first, rest)] == [
        list("432"),
        list("10"),
    ]


def test_sessions_are_searched_by_part_of_their_id(finder):
    assert [found.session_id for found in session_page(finder, "app", search="T-3").items] == [
        "chat-3"
    ]

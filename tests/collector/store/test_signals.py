"""Signals on each store: how they are written, and what filters make of them."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.signals import Signal, signals_of
from tests.collector.store.test_contract import batch
from tests.support.otlp import span
from tests.support.stores import STORES


class GraphInterrupt(Exception):  # noqa: N818
    pass


@pytest.fixture(scope="module", params=STORES)
def store(request, tmp_path_factory):
    with closing(STORES[request.param](tmp_path_factory.mktemp("signals"))) as opened:
        yield opened


def signal_on(project, made, name, **fields):
    ids = made.trace_id.hex(), made.span_id.hex(), made.start_time_unix_nano
    return Signal(project, *ids, name, **fields)


def matching(store, project, text):
    finder = SpanFinder(store, set)
    return sorted(s.name for s in finder.spans(project, finder.filter(project, text).condition))


def test_filters_read_stored_signals_and_exceptions(store, project):
    root = span("root", error=KeyError("sku"))
    tool, model = span("tool", parent=root, error=KeyError("sku")), span("model", parent=root)
    store.write(batch(project, root, tool, model, span("pause", error=GraphInterrupt("Send it?"))))
    store.signals.save([signal_on(project, model, n, pattern="p") for n in ("refusal", "a")])
    for text, names in {
        "'refusal' in signals": ["model"],
        "'exception' in signals": ["root", "tool"],
        "len(signals) == 0": ["pause"],
        "len(signals) == 2": ["model"],
        "'refusal' not in signals and latency_ms > 1": ["pause", "root", "tool"],
        "any(s.origin for s in signals)": ["model", "tool"],
        "any(s.name == 'refusal' and s.pattern == 'p' and s.origin for s in signals)": ["model"],
        "any('sku' in s.evidence and name == 'root' for s in signals)": ["root"],
        "parent_id is None and any('refusal' in s.signals for s in trace.spans)": ["root"],
        "any(len(s.signals) > 1 for s in descendants)": ["root"],
    }.items():
        assert matching(store, project, text) == names, text
    columns = {"name": expr("name"), "signals": SpanFinder(store, set).value(project, "signals")}
    listed = store.select(Query(project, columns=columns)).to_pydict()
    assert dict(zip(*listed.values(), strict=True)) == {
        "root": "exception",
        "tool": "exception",
        "model": "a,refusal",
        "pause": None,
    }
    columns = {"signal": expr("signal_name"), "spans": expr("count()")}
    query = Query(project, expr("signal_origin"), columns, group_by=["signal"], each_signal=True)
    counted = dict(zip(*store.select(query).to_pydict().values(), strict=True))
    assert counted == {"a": 1, "refusal": 1, "exception": 1}


@pytest.mark.parametrize(
    ("error", "child_ms", "origins"),
    [
        (KeyError("sku"), 10, ["child"]),
        ("a step failed", 10, ["child"]),
        (RuntimeError("Lookup failed: 'sku'"), 10, ["child"]),
        (RuntimeError("Lookup failed"), 499, ["child"]),
        (RuntimeError("No address"), 10, ["child", "root"]),
    ],
)
def test_an_exception_begins_where_no_child_passed_it_on(store, project, error, child_ms, origins):
    root = span("root", error=error, ms=500)
    store.write(
        batch(project, root, span("child", parent=root, error=KeyError("sku"), ms=child_ms))
    )
    assert matching(store, project, "any(s.origin for s in signals)") == origins


def test_a_write_is_stamped_and_what_is_not_found_again_is_cleared(store, project):
    made = span()
    store.write(batch(project, made))
    found, before = signal_on(project, made, "refusal", evidence="No."), store.watermark()
    store.signals.save([found])
    written = store.side_rows("signals", project, updated=(before, 2**62))
    assert written["evidence"].to_pylist() == ["No."]
    assert signals_of(store, project, [found.trace_id]) == [found]
    store.signals.replace(project, [found.trace_id], [], lambda old: True)
    assert signals_of(store, project, [found.trace_id]) == []


def test_only_signals_that_hold_link_back_to_a_trace(store, project):
    before, turns = span(), [span() for _ in range(4)]
    store.write(batch(project, before, *turns))
    link = {"related_trace_id": before.trace_id.hex(), "related_span_id": before.span_id.hex()}
    kept, cleared, dismissed = (signal_on(project, t, "frustration", **link) for t in turns[:3])
    store.signals.save([kept, cleared, dismissed, signal_on(project, turns[3], "refusal")])
    store.signals.replace(project, [cleared.trace_id], [], lambda old: True)
    store.signals.overwrite([replace(dismissed, state="dismissed")])
    assert store.signals.linking_to(project, [before.trace_id.hex()]) == [kept]
    assert store.signals.linking_to(project, [kept.trace_id]) == []
    store.signals.disabled = {project: {"frustration"}}
    assert store.signals.linking_to(project, [before.trace_id.hex()]) == []


def test_a_dismissal_holds_and_a_disabled_name_is_hidden(store, project):
    made = span(error="boom")
    store.write(batch(project, made))
    found = signal_on(project, made, "refusal")
    store.signals.save([found])
    store.signals.disabled = {project: {"exception"}, "other": {"refusal"}}
    assert signals_of(store, project, [found.trace_id]) == [found]
    store.signals.disabled = {}
    store.signals.overwrite(
        replace(each, state="dismissed") for each in signals_of(store, project, [found.trace_id])
    )
    store.signals.save([replace(found, evidence="again")])
    assert matching(store, project, "len(signals) > 0") == []


def test_signals_go_with_their_span_and_never_outlive_it(store, project):
    made = span()
    store.write(batch(project, made))
    store.signals.save([signal_on(project, made, "refusal")])
    assert store.expire(project, [made.trace_id.hex()]) == 1
    store.signals.save([signal_on(project, made, "late")])
    assert store.signals.stored(project, None) == []

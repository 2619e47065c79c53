"""What every span store promises."""

import pytest

from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder, newest_first
from collector.store.interface import Annotation, Project
from tests.support.otlp import request, span


def batch(project, *spans, **options):
    body = request(project, *spans, **options).SerializeToString()
    return decode([parse_envelope(body, None)]).spans


def names(store, project, where=None):
    return [s.name for s in SpanFinder(store, set).spans(project, where, newest_first())]


@pytest.mark.parametrize("count", [3, 300])
def test_a_batch_reads_back_as_written_and_a_resend_adds_nothing(store, count):
    written = batch("p", *(span(str(n), at=n, error=KeyError(n)) for n in range(count)))
    assert store.write(written.slice(1)) == count - 1
    assert store.write(written) == 1
    assert store.write(written) == 0
    read = store.select(Query("p", whole_rows=True)).sort_by("start_time")
    assert read.drop_columns(["arrival", "updated_at"]).to_pylist() == written.to_pylist()


def test_only_a_span_with_the_same_project_and_trace_is_a_resend(store):
    first = span("first")
    assert store.write(batch("p", first, first)) == 1
    assert store.write(batch("q", first)) == 1
    assert store.write(batch("p", span("other trace", span_id=first.span_id))) == 1


def test_a_resend_is_known_after_any_number_of_other_spans_and_a_restart(reopen, monkeypatch):
    monkeypatch.setattr("collector.store.duckdb.recent._GENERATION_SPANS", 2)
    batches = [batch("p", span(at=at)) for at in (1, 2, 9, 4, 5, 3, 10)]
    with reopen() as store:
        for count, new in enumerate(batches):
            assert store.write(new) == 1
            assert store.write(batches[count // 2]) == 0
        assert [store.write(old) for old in batches] == [0] * len(batches)
    with reopen() as store:
        assert [store.write(old) for old in reversed(batches)] == [0] * len(batches)


@pytest.mark.parametrize(
    "sees_it",
    [
        lambda store, _: names(store, "p") == ["sent twice"],
        lambda store, _: Project("p") in store.projects(),
        lambda store, _: "colour" in store.catalog("p").attribute_keys,
        lambda store, sent: store.annotated_traces("p") == {sent.trace_id.hex()},
    ],
    ids=["select", "projects", "catalog", "annotated_traces"],
)
def test_the_next_read_sees_an_accepted_span(store, sees_it):
    sent = span("sent twice", attributes={"colour": "red"})
    store.annotate([Annotation("span", sent.span_id.hex(), "note")])
    store.accept(batch("p", sent))
    store.accept(batch("p", sent))
    assert sees_it(store, sent)


def test_the_watermark_separates_earlier_writes_from_later_ones(store):
    store.write(batch("p", span("before")))
    store.annotate([Annotation("session", "s", "before")])
    mark = store.watermark()
    store.write(batch("p", span("after")))
    store.annotate([Annotation("session", "s", "after")])
    later = expr("mark < arrival <= now", mark=mark, now=store.watermark())
    assert names(store, "p", later) == ["after"]
    assert [each.name for each in store.annotations("session", updated_after=mark)] == ["after"]


def test_projects_and_catalogs_outlast_a_restart(reopen):
    with reopen() as store:
        failed = span(attributes={"llm.model_name": "tiny"}, error=KeyError("k"))
        store.write(batch("p", failed, resource={"service.name": "shop"}))
        store.write(batch("q", span(attributes={"other": 1})))
        store.save_project(Project("p", "described"))
        store.annotate([Annotation("session", "s", "mood")])
        mark = store.watermark()
    with reopen() as store:
        assert store.projects() == [Project("default"), Project("p", "described"), Project("q")]
        assert vars(store.catalog("p")) == {
            "attribute_keys": {"llm.model_name"},
            "resource_keys": {"service.name", "openinference.project.name"},
            "event_keys": {"exception.type", "exception.message"},
            "models": {"|tiny"},
            "annotation_names": {"mood"},
        }
        assert store.catalog(None).attribute_keys == {"llm.model_name", "other"}
        assert store.watermark() >= mark


def test_a_large_result_comes_in_order_and_in_bounded_chunks(store):
    wide = {"input.value": "x" * 5 * 2**20}
    store.write(batch("p", *(span(str(n), attributes=wide, at=n * 7 % 10) for n in range(10))))
    finder = SpanFinder(store, set)
    chunks = list(finder.fetch("p", finder.locate("p", None, newest_first())))
    assert [chunk.num_rows for chunk in chunks] == [7, 3]
    assert "".join(name for chunk in chunks for name in chunk["name"].to_pylist()) == "7418529630"


def test_one_trace_and_one_span_are_found_by_id(store):
    root = span("root")
    child = span("child", parent=root, at=1)
    store.write(batch("p", child, root, span("other")))
    trace_id, span_id = root.trace_id.hex(), child.span_id.hex()
    assert [found.name for found in store.get_trace("p", trace_id)] == ["root", "child"]
    assert store.get_span(None, span_id).name == store.get_span("p", span_id, trace_id).name
    assert store.get_span("p", span_id, "1" * 32) is None
    assert store.get_trace("elsewhere", trace_id) == []


def test_a_span_names_its_provider_and_model_for_its_price(store):
    named = [{"llm.provider": "groq", "llm.model_name": "m"}, {"embedding.model_name": "e"}, {}]
    store.write(batch("p", *(span(at=n, attributes=own) for n, own in enumerate(named))))
    rows = store.select(Query("p", whole_rows=True)).sort_by("start_time")
    assert rows["price_key"].to_pylist() == ["groq|m", "|e", None]

"""OTLP log records become events of their span, whichever of the two arrives first."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest
from msgspec.structs import replace
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from collector.follow.changes import ChangeReader
from collector.model.chat.call import ModelCall
from collector.otlp import revision, waiting_records
from collector.otlp.envelope import parse_envelope
from collector.otlp.ingest import Ingest
from collector.otlp.log_join import LogJoiner
from collector.otlp.log_records import log_rows
from collector.query.language.parse import expr
from collector.store import waiting_logs
from collector.store.duckdb import copy
from tests.collector.store.test_contract import names
from tests.collector.store.test_duckdb_trouble import opened
from tests.support.otlp import key_values, log_record, logs_request, request, span
from tests.support.stored import listed_spans
from tests.support.stores import STORES
from tests.support.transports import TRANSPORTS

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.system": "openai", "gen_ai.request.model": "m"}


class Sender:
    def __init__(self, store):
        self.store, self.ingest = store, Ingest(store)

    def spans(self, *spans, project="p"):
        self.ingest.export(request(project, *spans).SerializeToString())

    def logs(self, *records):
        return self.ingest.export(logs_request(*records).SerializeToString(), None, "logs")

    def stored(self, sent):
        return self.store.get_span(None, sent.span_id.hex())

    def bodies(self, sent):
        return [event.attributes["event.body"] for event in self.stored(sent).events]

    def close(self):
        self.ingest.close()


@pytest.fixture(params=STORES)
def send(request, tmp_path):
    with closing(STORES[request.param](tmp_path)) as store, closing(Sender(store)) as sender:
        yield sender


def old_style(call):
    choice = {"index": 0, "finish_reason": "stop", "message": {"content": "On Friday."}}
    return [
        log_record(
            call, {"content": "Be brief."}, attributes={"event.name": "gen_ai.system.message"}
        ),
        log_record(call, {"content": "When?"}, "gen_ai.user.message", at=0.01),
        log_record(call, choice, "gen_ai.choice", at=0.02),
    ]


def new_style(call):
    def said(role, text):
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    content = {
        "gen_ai.input.messages": [said("system", "Be brief."), said("user", "When?")],
        "gen_ai.output.messages": [said("assistant", "On Friday.")],
    }
    return [log_record(call, name="gen_ai.client.inference.operation.details", attributes=content)]


@pytest.mark.parametrize("style", [old_style, new_style])
@pytest.mark.parametrize("first", ["logs", "span"])
def test_the_messages_reach_the_span_and_its_filters(send, style, first):
    call = span("chat", attributes=CHAT)
    steps = [lambda: send.logs(*style(call)), lambda: send.spans(call)]
    for step in (steps if first == "logs" else steps[::-1]) * 2:
        step()
    stored = send.stored(call)
    read = ModelCall(stored.attributes)
    assert [each.text for each in read.messages + read.reply] == [
        "Be brief.",
        "When?",
        "On Friday.",
    ]
    assert (stored.question, stored.answer) == ("When?", "On Friday.")
    assert names(send.store, "p", expr("'friday' in llm.output_messages")) == ["chat"]


def test_an_event_may_be_named_after_any_role(send):
    call = span("chat", attributes=CHAT)
    roles = ["developer", "user", "function"]
    send.logs(*(log_record(call, {"content": role}, f"gen_ai.{role}.message") for role in roles))
    send.spans(call)
    read = [(each.role, each.text) for each in ModelCall(send.stored(call).attributes).messages]
    assert read == [("developer", "developer"), ("user", "user"), ("tool", "function")]


def test_events_sent_with_content_capture_off_are_no_empty_chat(send):
    call = span("chat", attributes=CHAT)
    choice = {"index": 0, "finish_reason": "length", "message": {"role": "assistant"}}
    asked = log_record(call, name="gen_ai.user.message", attributes={"gen_ai.system": "openai"})
    send.logs(asked, log_record(call, choice, "gen_ai.choice"))
    send.spans(call)
    stored = send.stored(call).attributes
    assert not [key for key in stored if "messages" in key or key.endswith(".value")]
    assert stored["llm.finish_reason"] == "length"


def test_the_order_of_arrival_changes_nothing_in_the_span(tmp_path):
    odd = {"bytes": b"\xff", "nan": [math.inf, {"a": None}], "big": 2**62, "empty": "", "f": 0.1}
    link = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "attributes": key_values(odd), "flags": 3}
    call = span("chat", None, CHAT | odd, error=KeyError("k"), links=[link], flags=257)
    call.kind, call.trace_state, call.dropped_events_count = 3, "a=b", 2
    *asked, answered = old_style(call)
    steps = [
        lambda to: to.spans(call),
        lambda to: to.logs(*asked),
        lambda to: to.logs(answered, log_record(call, odd, at=0.03, severity_number=13)),
    ]
    results = []
    for number, order in enumerate(itertools.permutations(steps)):
        (folder := tmp_path / str(number)).mkdir()
        with opened(folder) as store, closing(Sender(store)) as sender:
            for step in order:
                step(sender)
            results.append(replace(sender.stored(call), arrival=0, updated_at=0))
    assert results == [results[0]] * 6
    assert results[0].events[-1].attributes == {"event.body": odd, "log.severity": "WARN"}


def test_a_late_record_is_a_change_to_its_trace_and_keeps_the_spans_arrival(send):
    send.spans(sent := span(), span())
    before, mark = send.stored(sent), send.store.watermark()
    send.logs(log_record(sent, "late"))
    changed = ChangeReader(send.store, "p").changed(mark, send.store.watermark())
    assert changed == {"p": {sent.trace_id.hex()}}
    assert (send.stored(sent).arrival, len(names(send.store, "p"))) == (before.arrival, 2)


def test_equal_records_of_one_request_all_count_but_a_resend_does_not(send):
    send.spans(sent := span())
    for _ in range(2):
        send.logs(*(log_record(sent, body) for body in ("yes", "no", "yes")))
    assert send.bodies(sent) == ["yes", "no", "yes"]


def test_a_resend_that_is_stored_together_with_its_request_counts_once(send):
    send.spans(sent := span())
    body = logs_request(log_record(sent, "yes")).SerializeToString()
    rows = log_rows(parse_envelope(body, None, LogRecord))
    with closing(LogJoiner(send.store)) as joiner:
        joiner.add(pa.concat_tables([rows, rows]))
    assert send.bodies(sent) == ["yes"]


def test_traces_that_share_a_span_id_each_get_their_records(send):
    send.spans(erased := span("erased"))
    send.store.delete("p", expr("name == 'erased'"))
    twins = [span(name, span_id=erased.span_id) for name in ("first", "second")]
    send.logs(*(log_record(twin, f"for {twin.name}") for twin in twins))
    for twin in twins:
        send.spans(twin)
        assert names(send.store, "p", expr(f"'for {twin.name}' in events")) == [twin.name]


def test_of_spans_with_the_same_ids_the_one_of_its_time_gets_a_record(send):
    first = span("first")
    second = span("second", at=100, trace_id=first.trace_id, span_id=first.span_id)
    send.spans(first, second)
    send.logs(log_record(first, "early"), log_record(second, "later", at=100))
    assert names(send.store, "p", expr("'early' in events")) == ["first"]
    assert names(send.store, "p", expr("'later' in events")) == ["second"]


@pytest.mark.parametrize("first", ["logs", "span"])
def test_records_past_a_spans_limit_count_as_dropped_events(send, monkeypatch, first):
    for module in (waiting_records, revision):
        monkeypatch.setattr(module, "MAX_LOG_RECORDS", 2)
    sent = span()
    steps = [lambda: send.logs(*(log_record(sent, n) for n in range(5))), lambda: send.spans(sent)]
    for step in steps if first == "logs" else steps[::-1]:
        step()
    assert (send.bodies(sent), send.stored(sent).dropped_events) == ([0, 1], 3)


def test_spans_and_records_that_race_are_all_joined(send):
    spans = [span() for _ in range(12)]
    with ThreadPoolExecutor(3) as pool:
        sending = [
            pool.submit(*call)
            for sent in spans
            for call in (
                (send.logs, log_record(sent, "a")),
                (send.spans, sent),
                (send.logs, log_record(sent, "b", at=1)),
            )
        ]
    assert not any(each.exception() for each in sending)
    assert [send.bodies(sent) for sent in spans] == [["a", "b"]] * 12
    send.close()
    assert not send.store.logs.listed().num_rows


def test_waiting_records_go_with_their_trace_or_project_or_in_time(send, monkeypatch):
    erased, in_project, unrelated = span("erased"), span(), span()
    send.spans(erased, in_project)
    send.logs(*(log_record(span(parent=each)) for each in (erased, in_project, unrelated)))

    def waiting():
        return send.store.logs.listed()["trace_id"].to_pylist()

    send.store.delete("p", expr("name == 'erased'"))
    send.logs(log_record(erased, "too late"))
    assert waiting() == [in_project.trace_id.hex(), unrelated.trace_id.hex()]
    send.store.delete_project("p")
    send.store.expire_waiting()
    assert waiting() == [unrelated.trace_id.hex()]
    send.logs(log_record(newer := span()))
    monkeypatch.setattr(waiting_logs, "MOST_WAITING", 1)
    send.store.expire_waiting()
    assert waiting() == [newer.trace_id.hex()]
    monkeypatch.setattr(waiting_logs, "LONGEST_WAIT_NS", -(10**9))
    send.store.expire_waiting()
    assert waiting() == []


def test_an_erased_record_is_not_joined_to_a_span_that_comes_later(send):
    erased, kept = span(), span()
    send.logs(log_record(erased, "private"), log_record(kept, "fine"))
    send.store.logs.erase(span_id=[erased.span_id.hex()])
    send.spans(erased, kept)
    assert (send.bodies(erased), send.bodies(kept)) == ([], ["fine"])


@pytest.mark.parametrize("held_bytes", [0, 1000, 10**6])
def test_records_are_joined_whether_or_not_they_fit_in_memory(send, monkeypatch, held_bytes):
    monkeypatch.setattr(waiting_records, "_HELD_BYTES", held_bytes)
    spans = [span() for _ in range(3)]
    for number, sent in itertools.product(range(2), spans):
        send.logs(log_record(sent, number, at=number))
    send.spans(*spans)
    assert [send.bodies(sent) for sent in spans] == [[0, 1]] * 3


def test_a_backup_holds_waiting_records_and_a_compaction_those_that_come_during_it(
    tmp_path, monkeypatch
):
    stored, coming, add_spans = span(), span(), copy.Copy.add_spans
    (tmp_path / "backup").mkdir()
    with opened(tmp_path) as store, closing(Sender(store)) as send:
        send.spans(stored)
        send.logs(log_record(coming, "waiting"))
        store.copy_to(tmp_path / "backup" / "spans.duckdb")

        def add_spans_then_log(*arguments):
            add_spans(*arguments)
            monkeypatch.undo()
            send.logs(log_record(stored, "meanwhile"))
            store.watermark()

        monkeypatch.setattr(copy.Copy, "add_spans", add_spans_then_log)
        store.compact()
        assert (send.bodies(stored), len(names(store, "p"))) == (["meanwhile"], 1)
    with opened(tmp_path / "backup") as store, closing(Sender(store)) as send:
        send.spans(coming)
        assert send.bodies(coming) == ["waiting"]


@pytest.mark.parametrize("transport", ["grpc-gzip", "protobuf-zstd", "json-gzip"])
def test_every_transport_takes_logs_and_metrics(server, project, transport):
    sender, sent = TRANSPORTS[transport], span()
    records = log_record(sent, "Retrying", severity_number=13), log_record(None, "Started")
    assert sender.send(server, logs_request(*records), "logs").meaning == "ok"
    assert sender.send(server, b"{}" if "json" in transport else b"\n\0", "metrics").meaning == "ok"
    assert sender.send(server, b"\xff", "logs").meaning == "bad"
    server.send(request(project, sent))
    [event] = listed_spans(server, project)[0]["events"]
    assert event["name"] == "log"
    assert event["attributes"] == {"event.body": "Retrying", "log.severity": "WARN"}


def test_an_acknowledged_record_survives_a_kill(start_server):
    own, early, late = start_server(), span("early"), span("late", at=1)
    own.send(request("p", early))
    TRANSPORTS["grpc"].send(own, logs_request(log_record(early, 1), log_record(late, 2)), "logs")
    own.kill()
    own.start()
    own.send(request("p", late))
    events = [found["events"] for found in listed_spans(own, "p")]
    assert [event["attributes"]["event.body"] for [event] in events] == [2, 1]

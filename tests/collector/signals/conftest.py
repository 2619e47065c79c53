import json
from contextlib import closing

import pytest

from collector.follow.changes import ChangeReader, Changes
from collector.signals.built_in import built_in_signals
from collector.signals.detection import detect
from collector.store.finder import SpanFinder
from collector.store.interface import ALL_TIME, Annotation
from collector.store.signals import signals_of
from curation.promotion.settings import PromotionSettings
from tests.collector.store.test_contract import batch
from tests.support.otlp import span
from tests.support.stores import STORES

BUILT_INS = built_in_signals(PromotionSettings().feedback)


def user(text):
    return {"role": "user", "content": text}


def said(text=None, *calls):
    """An assistant's message. Each call is a name and its arguments."""
    listed = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": listed} if calls else {})


def model_call(reply, *messages, finish="stop", name="model", extra=None, request=None, **options):
    """A call whose messages are both in its JSON and in flat attributes, as OpenAI's are."""
    reply = said(reply) if not isinstance(reply, dict) else reply
    messages = messages or [user("Where is my parcel?")]
    attributes = {
        "input.value": json.dumps({"messages": messages, **(request or {})}),
        "output.value": json.dumps({"choices": [{"finish_reason": finish, "message": reply}]}),
        "llm.invocation_parameters": json.dumps({"model": "m", **(request or {})}),
    }
    for key, listed in (("input", messages), ("output", [reply])):
        for place, message in enumerate(listed):
            at = f"llm.{key}_messages.{place}.message"
            fields = ("role", "content", "tool_call_id")
            attributes |= {
                f"{at}.{field}": message[field] for field in fields if message.get(field)
            }
            for number, call in enumerate(message.get("tool_calls", ())):
                for field, value in call["function"].items():
                    attributes[f"{at}.tool_calls.{number}.tool_call.function.{field}"] = value
    return span(name, "LLM", attributes | (extra or {}), **options)


def turn(question, answer="On its way.", session=None, name="turn", **options):
    attributes = {"input.value": question, "output.value": answer}
    return span(name, "AGENT", attributes | ({"session.id": session} if session else {}), **options)


class Watch:
    """Stores spans in a project, and finds their signals as the server would."""

    def __init__(self, store, project):
        self.store, self.project, self.trace_ids = store, project, set()
        self._seen = 0

    def send(self, *spans):
        self.store.write(batch(self.project, *spans))
        self.trace_ids |= {made.trace_id.hex() for made in spans}
        return self.signals()

    def annotate(self, target, target_id, name, **result):
        self.store.annotate([Annotation(target, target_id, name, project=self.project, **result)])
        return self.signals()

    def signals(self):
        reader, after = ChangeReader(self.store, self.project), self._seen
        for trace_ids in reader.changed(after, ALL_TIME[1]).values():
            changes = Changes(self.store, self.project, trace_ids, after, ALL_TIME[1])
            detect(SpanFinder(self.store, dict), BUILT_INS, changes)
        self._seen = self.store.watermark()
        return signals_of(self.store, self.project, self.trace_ids)

    def names(self, *spans):
        """For each of these spans, the names of its signals."""
        found = self.send(*spans)
        return [{s.name for s in found if s.span_id == made.span_id.hex()} for made in spans]

    def flagged(self, signal, cases):
        """The keys of the spans that have just this signal. Any other signal fails the test."""
        found = dict(zip(cases, self.names(*cases.values()), strict=True))
        assert {key: names for key, names in found.items() if names - {signal}} == {}
        return {key for key, names in found.items() if names}


@pytest.fixture(scope="session")
def signal_stores(tmp_path_factory):
    with (
        closing(STORES["duckdb"](tmp_path_factory.mktemp("signals"))) as duckdb,
        closing(STORES["chdb"](tmp_path_factory.mktemp("signals"))) as chdb,
    ):
        yield {"duckdb": duckdb, "chdb": chdb}


@pytest.fixture
def watch(request, signal_stores, project, caplog):
    yield Watch(signal_stores[getattr(request, "param", "duckdb")], project)
    assert [record.message for record in caplog.get_records("call") if record.exc_info] == []


on_each_store = pytest.mark.parametrize("watch", ["duckdb", "chdb"], indirect=True)

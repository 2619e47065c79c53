"""A few traces of a shop's agent, in which every span has a name of its own."""

import json
import uuid

from collector.errors import not_found
from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation
from tests.support.otlp import key_values, request, span


class Project:
    """Spans in a real store, under a project name of their own."""

    def __init__(self, store, *spans, **options):
        self.store, self.name, self.datasets = store, uuid.uuid4().hex, {}
        self.finder = SpanFinder(store, self._dataset_spans)
        if spans:
            self.add(*spans, **options)

    def add(self, *spans, **options):
        self.add_request(request(None, *spans, **options).SerializeToString())

    def add_request(self, body):
        self.store.write(decode([parse_envelope(body, self.name)]).spans)

    def filter(self, text):
        return self.finder.filter(self.name, text)

    def names(self, text):
        query = Query(self.name, self.filter(text).condition, {"name": expr("name")})
        return sorted(self.store.select(query)["name"].to_pylist())

    def column(self, text, are_few=False):
        """A user's value expression, by span name."""
        columns = {"name": expr("name"), "value": self.finder.value(self.name, text)}
        rows = self.store.select(Query(self.name, None, columns, python_arithmetic=are_few))
        return dict(zip(*rows.to_pydict().values(), strict=True))

    def total(self, text):
        return self.store.select(Query(self.name, None, {"x": expr(text)}))["x"][0].as_py()

    def _dataset_spans(self, name):
        if name not in self.datasets:
            raise not_found("dataset", name, self.datasets)
        return dict.fromkeys(self.datasets[name], (None,))


def usage(prompt, completion, model="gpt-4o-mini", **more):
    counts = {"prompt": prompt, "completion": completion}
    counts |= {f"prompt_details.{kind}": count for kind, count in more.items()}
    return {"llm.model_name": model} | {f"llm.token_count.{k}": v for k, v in counts.items()}


def shop(store):
    order = span(
        "order",
        "AGENT",
        {
            "input.value": "Where is my PARCEL? 100% late",
            "output.value": "It left the depot on 20260131",
            "session.id": "shop-chat",
            "metadata": json.dumps({"plan": "gold", "tries": 1, "a.b": 1, "user": {"vip": True}}),
            "tag.tags": ["red", "urgent"],
        },
        ms=3000,
        trace_id=bytes.fromhex("0af7651916cd43dd8448eb211c80319c"),
        span_id=bytes.fromhex("f7ad6b7169203331"),
    )
    documents = {
        "retrieval.documents.0.document.content": "Returns are free",
        "retrieval.documents.0.document.score": 0.9,
        "retrieval.documents.1.document.content": "Parcels ship daily",
        "retrieval.documents.1.document.score": 0.2,
    }
    search = span("search", "RETRIEVER", documents, parent=order, at=1, ms=200)
    messages = {
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "Be brief",
        "llm.input_messages.1.message.role": "user",
        "llm.input_messages.1.message.content": "Where is it?",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "track",
        "llm.invocation_parameters": '{"temperature": 0.7}',
        "input.value": json.dumps({"city": "Kraków 🐢", "note": 'say "hi"\n<now>'}),
    }
    answer = span("answer", "LLM", usage(30, 12) | messages, parent=order, at=2, ms=2000)
    refund = span(
        "refund",
        "AGENT",
        {"input.value": "Refund order_7 in ŁÓDŹ", "metadata": {"plan": "free", "tries": "3"}},
        at=10,
        ms=900,
    )
    plan = span("plan", "CHAIN", parent=refund, at=11, ms=800)
    pay = span(
        "tool.pay",
        "TOOL",
        {
            "tool.name": "pay",
            "input.value": '{"order": 9007199254740993, "items": [{"sku": "A1"}]}',
        },
        parent=plan,
        at=12,
        ms=700,
        error=TimeoutError("bank 42 did not answer"),
    )
    pay.events[0].attributes.extend(key_values({"exception.stacktrace": "File bank.py, line 3"}))
    pay.events.add(name="retry", time_unix_nano=5, attributes=key_values({"attempt": 2}))
    guess = span("guess", "LLM", usage(1000, 5, "own-model"), parent=plan, at=13, ms=50)
    odd = {
        "n.big": 2**53 + 1,
        "n.near": 2**53,
        "n.nan": float("nan"),
        "n.inf": float("inf"),
        "n.text": "5",
        "n.padded": "05",
        "n.word": "five",
        "n.zero": 0,
        "n.flag": True,
        "n.empty": None,
        "n.bytes": b"\xff",
        "n.nul": "a\0b",
        "a": "whole",
        "a.b": "part",
        "input.value": "{not json",
        "metadata": '{"deep": {"leaf": "blob", "other": 1}}',
        "metadata.deep.leaf": "flat",
    }
    stray = span("stray", None, odd, at=20, ms=1, parent_span_id=b"lost-one", status={})
    stray.dropped_attributes_count = 4

    project = Project(store, order, search, answer, resource={"service.name": "shop"})
    project.add(refund, plan, pay, guess, stray, resource={"service.name": "till", "pods": 3})
    project.datasets["golden"] = [order.span_id.hex(), pay.span_id.hex()]
    project.datasets["empty"] = []
    on_answer = ("span", answer.span_id.hex(), "quality")
    store.annotate([Annotation(*on_answer, "good", 0.9, identifier="ann", metadata={"round": 1})])
    store.annotate(
        [
            Annotation(*on_answer, "bad", 0.6, "Too vague", "LLM", identifier="judge"),
            Annotation("span", guess.span_id.hex(), "quality", "bad", 0.1),
            Annotation("span", search.span_id.hex(), "quality", score=0.5),
            Annotation("document", plan.span_id.hex(), "quality", "bad", position=0),
            Annotation("trace", refund.trace_id.hex(), "outcome", "lost"),
            Annotation("session", "shop-chat", "csat", score=2, project=project.name),
        ]
    )
    return project

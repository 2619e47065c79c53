"""Generated filters select the same generated spans in the store as in `reference.py`."""

import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from collector.store.interface import Annotation
from tests.collector.query.reference import Row, selects
from tests.collector.query.shop import Project
from tests.support.otlp import key_values, span

TEXTS = ["", "a", "Ab", "a%", "_", "é", "É", "5", "05", "it's"]
NUMBERS = [0, 1, 2, 5, 2.5]
HUGE = [2**53, 2**53 + 1]
VALUES = [*TEXTS, *NUMBERS, True, False, None, ["a", 5]]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]


def some(random, options, most):
    return [random.choice(options) for _ in range(random.randint(0, most))]


def make_spans(random):
    """Each as a `Row` and as OTLP, with the annotations to store."""
    rows, spans, annotations = [], [], []
    for number in range(8):
        attributes = {key: random.choice(VALUES) for key in some(random, ["x", "p.y", "p.z"], 4)}
        attributes["big"] = random.choice([*HUGE, float("nan"), 1])
        blob = {key: random.choice(VALUES) for key in some(random, ["k", "y"], 3)}
        attributes["metadata"] = random.choice([blob, json.dumps(blob), "{broken"])
        if random.random() < 0.3:
            attributes["metadata.k"] = random.choice(VALUES)
        above = random.choice([None, *range(number)])
        ms, error = random.choice([1, 2, 5]), random.choice(["", "", "Ab"])
        parent = None if above is None else spans[above]
        made = span(f"s{number}", None, attributes, parent=parent, ms=ms, error=error)
        fields = {"name": made.name, "latency_ms": ms, "status_message": error}
        related = {name: [] for name in ("children", "descendants", "events", "annotations")}
        row = Row(fields, attributes, related, None if above is None else rows[above])
        related["trace.spans"] = row.parent.related["trace.spans"] if row.parent else []
        related["trace.spans"].append(row)
        ancestor = row.parent
        if ancestor:
            ancestor.related["children"].append(row)
        while ancestor:
            ancestor.related["descendants"].append(row)
            ancestor = ancestor.parent
        for name in some(random, TEXTS, 2):
            related["events"].append(Row({"name": name}, {"x": random.choice(VALUES)}))
            made.events.add(name=name, attributes=key_values(related["events"][-1].attributes))
        for place, label in enumerate(some(random, [None, *TEXTS], 2)):
            verdict = {"label": label, "score": random.choice([None, *NUMBERS])}
            related["annotations"].append(Row(verdict))
            target = ("span", made.span_id.hex(), "q")
            annotations.append(Annotation(*target, identifier=str(place), **verdict))
        rows.append(row)
        spans.append(made)
    return rows, spans, annotations


class Filters:
    """Writes well-typed filters over the loop variables that are in scope."""

    def __init__(self, random, spans=("",), events=()):
        self.random, self.spans, self.events = random, spans, events

    def pick(self, *makers):
        return self.random.choice(makers)()

    def one(self, *options):
        return self.random.choice(options)

    def owner(self):
        return self.one(self.spans[-1], *self.spans) + self.one("", "", "", "parent_span.")

    def attribute(self):
        if self.events and self.random.random() < 0.5:
            return f"{self.one(*self.events)}x"
        paths = ["x", "x[1]", "p.y", "attributes['p.z']", "attributes['p']['y']", "metadata['k']"]
        return self.owner() + self.one(*paths, "metadata.y", "never.sent")

    def annotation(self, field, otherwise):
        return f"annotations['q'].{field}" if "" in self.spans else otherwise

    def text(self):
        return self.one(
            self.owner() + self.one("name", "status_message"),
            self.annotation("label", "'a'"),
            *(f"{event}name" for event in self.events),
        )

    def number(self, depth):
        plain = [
            lambda: f"{self.owner()}latency_ms",
            lambda: self.annotation("score", "1"),
            lambda: f"len({self.pick(self.text, self.attribute)})",
        ]
        nested = [
            lambda: f"({self.attribute()} {self.one(*'+-*/%')} {self.number(depth - 1)})",
            lambda: self.loop(self.one("sum", "min", "max"), depth),
        ]
        return self.pick(*plain, *(nested if depth > 0 else []))

    def loop(self, reducer, depth):
        name = f"v{depth}"
        source = self.one("children", "trace.spans", "descendants", "events")
        if source == "events":
            inner = Filters(self.random, self.spans, (*self.events, f"{name}."))
        elif source == "descendants" or self.random.random() < 0.5:
            inner = Filters(self.random, (f"{name}.",))
        else:
            inner = Filters(self.random, (*self.spans, f"{name}."), self.events)
        body = inner.condition(depth - 1) if reducer in ("any", "all") else inner.attribute()
        test = self.one("", f" if {inner.condition(0)}")
        return f"{reducer}({body} for {name} in {self.one(*self.spans)}{source}{test})"

    def condition(self, depth):
        op, within = self.one(*COMPARISONS), self.one("in", "not in")
        text, number = repr(self.one(*TEXTS)), self.one(*NUMBERS)
        wordy = self.pick(self.text, self.attribute)
        plain = [
            lambda: f"{wordy} {op} {self.one(text, self.text())}",
            lambda: f"{self.attribute()} {op} {self.one(number, self.attribute())}",
            lambda: f"{self.attribute()} {self.one('==', '!=')} {self.one(True, False)}",
            lambda: f"{self.owner()}big {op} {self.one(*HUGE, self.owner() + 'big')}",
            lambda: f"{number} {op} {self.number(depth)} {self.one('', '<= 2')}",
            lambda: f"{self.one(text, self.text())} {within} {wordy}",
            lambda: f"{wordy} {within} {self.random.sample(TEXTS, 3)}",
            lambda: f"{self.attribute()} {within} {self.random.sample(NUMBERS, 2)}",
            lambda: (
                f"{self.one(wordy, self.owner() + 'parent_span')} {self.one('is', 'is not')} None"
            ),
            lambda: f"{self.one('startswith', 'endswith')}({wordy}, {text})",
        ]
        nested = [
            lambda: f"not ({self.condition(depth - 1)})",
            lambda: f"({self.condition(depth - 1)} and {self.condition(depth - 1)})",
            lambda: f"({self.condition(depth - 1)} or {self.condition(depth - 1)})",
            lambda: self.loop(self.one("any", "all"), depth),
        ]
        return self.pick(*plain, *(nested * 4 if depth > 0 else []))


@settings(max_examples=30, phases=[Phase.generate])
@given(random=st.randoms(use_true_random=True))
def test_the_store_agrees_with_plain_python(span_store, random):
    rows, spans, annotations = make_spans(random)
    project = Project(span_store, *spans)
    span_store.annotate(annotations)
    for depth in (0, 0, 0, 1, 1, 1, 2, 2, 2, 3):
        text = Filters(random).condition(depth)
        assert project.names(text) == [r.fields["name"] for r in rows if selects(text, r)], text

"""Reads the questions of a filter's spans, or of a random sample of them."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from collector.analysis.selection import Selection, columns
from collector.query.language.parse import all_of, expr
from collector.query.select import Order
from collector.store.finder import SpanFinder
from curation.topics.cache import TextOrigin
from curation.topics.vectors import MOST_CHARACTERS, embedded_text


class AskedSpan(NamedTuple):
    arrival: int
    span_id: str
    trace_id: str
    start_time: int
    parent_id: str | None
    question: str


@dataclass(frozen=True)
class Questions:
    located: pa.Table
    """As `SpanFinder.locate` gives them."""
    by_text: dict[str, list[AskedSpan]]
    """Sorted by the text that is embedded, so that arrival order changes no result."""
    matched: int
    warnings: list[str]

    @property
    def origins(self) -> dict[str, TextOrigin]:
        """The newest span of each text, which retention will keep the longest."""
        newest = {
            text: max(s, key=lambda span: span.start_time) for text, s in self.by_text.items()
        }
        return {text: TextOrigin(span.span_id, span.start_time) for text, span in newest.items()}


def read_questions(finder: SpanFinder, chosen: Selection, sample: int) -> Questions:
    condition, filter_warnings = chosen.resolve(finder)
    # The model calls of a turn repeat its question, so without a filter only the root counts.
    roots = None if chosen.where.strip() else expr("parent_id is None")
    where = all_of(condition, roots, expr("question is not None"))
    # Span ids are random, so the lowest ones are a fair sample, and the same one each time.
    located = finder.locate(chosen.project, where, [Order(expr("span_id"))], sample)

    by_text: dict[str, list[AskedSpan]] = {}
    wanted = columns(*AskedSpan._fields[1:])
    for rows in finder.fetch(chosen.project, located, wanted, whole_rows=False):
        for *ids, question in zip(
            *rows.select(AskedSpan._fields).to_pydict().values(), strict=True
        ):
            span = AskedSpan._make((*ids, (question or "")[:MOST_CHARACTERS]))
            by_text.setdefault(embedded_text(span.question), []).append(span)

    matched, warnings = located.num_rows, list(filter_warnings)
    if matched == sample and (matched := finder.count(chosen.project, where)) > sample:
        warnings.append(
            f"These are {sample:,} of the {matched:,} matching spans, picked at random. "
            "Narrow the filter or the time range, or raise the sample, to read others."
        )
    if not matched and (without := finder.count(chosen.project, all_of(condition, roots))):
        warnings.append(
            f"None of the {without:,} matching spans has a question. Agent, chain and model "
            "spans have one, if their input was recorded."
        )
    return Questions(located, dict(sorted(by_text.items())), matched, warnings)

"""Groups a filter's spans into topics, and ranks them by their likeness to a text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from collector.analysis.selection import Selection, columns
from collector.errors import InvalidInputError
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from curation.contract.topics import DEFAULT_SAMPLE, EmbeddingProgress, Topic, TopicReport
from curation.datasets.service import Datasets
from curation.topics.cache import TextOrigin, VectorCache
from curation.topics.clustering import by_variety, centres, cluster
from curation.topics.embedder import Embedder, Vectors
from curation.topics.naming import name_groups
from curation.topics.questions import AskedSpan, Questions, read_questions
from curation.topics.settings import TopicSettings
from curation.topics.templates import by_template
from curation.topics.vectors import QuestionVectors, embedded_text

_TYPICAL_QUESTIONS = 3

T = TypeVar("T")

Marks = Mapping[tuple[str, str | None], set[str]]
"""Names by trace and span id. Under the span id None are those of the whole trace."""


class Topics:
    def __init__(self, settings: TopicSettings, finder: SpanFinder, datasets: Datasets) -> None:
        self._finder, self._datasets = finder, datasets
        self.cache = VectorCache(datasets.database, finder, settings.cached_texts)
        self._vectors = QuestionVectors(Embedder(settings.model), self.cache)

    def close(self) -> None:
        self._vectors.embedder.close()

    def prepare(self, chosen: Selection, sample: int) -> Iterator[EmbeddingProgress]:
        """Does the slow part of `group` and `rank` ahead of them, and tells how far it is."""
        return self._vectors.fill(read_questions(self._finder, chosen, sample).origins, {})

    def group(self, chosen: Selection, sample: int, dataset: str | None = None) -> TopicReport:
        linked = None if dataset is None else self._datasets.linked_span_ids(dataset)
        found = read_questions(self._finder, chosen, sample)
        warnings = found.warnings + self._finder.catch_up(chosen.project)
        traces = {span.trace_id for spans in found.by_text.values() for span in spans}
        signals = self._signals(chosen.project, traces)
        links = None if linked is None else self._links(chosen.project, traces, linked)
        return {
            "topics": [
                _topic(name, [found.by_text[text] for text in texts], signals, links)
                for name, texts in self._named_groups(found).items()
            ],
            "matched": found.matched,
            "sampled": found.located.num_rows,
            "warnings": list(dict.fromkeys(warnings)),
        }

    def topic_of(self, chosen: Selection, span_id: str) -> tuple[str, list[AskedSpan]] | None:
        """The name and spans of this span's topic, the most typical first.

        A span is a steadier handle than a name, which changes as traffic arrives.
        """
        found = read_questions(self._finder, chosen, DEFAULT_SAMPLE)
        for name, texts in self._named_groups(found).items():
            spans = [span for text in texts for span in found.by_text[text]]
            if any(span.span_id == span_id for span in spans):
                return name, spans
        return None

    def rank(self, chosen: Selection, like: str) -> tuple[pa.Table, list[str]]:
        """The located spans with their `similarity` to the text, highest first, and warnings."""
        if not like.strip():
            raise InvalidInputError("Give a text to compare the questions with.")
        found = read_questions(self._finder, chosen, DEFAULT_SAMPLE)
        scores: dict[int, float] = {}
        if found.by_text:
            [wanted] = self._vectors.embedder.embed([embedded_text(like)])
            cosines = (self._vectors.of(found.origins) @ wanted).clip(-1, 1).tolist()
            for spans, cosine in zip(found.by_text.values(), cosines, strict=True):
                scores |= {span.arrival: round(cosine, 3) for span in spans}
        similarity = pa.array(map(scores.get, found.located["arrival"].to_pylist()), pa.float64())
        ranked = found.located.append_column("similarity", similarity)
        ranked = ranked.filter(pc.is_valid(similarity)).sort_by([("similarity", "descending")])
        return ranked, found.warnings

    def by_variety(self, questions: Sequence[tuple[str, TextOrigin]]) -> list[int]:
        """Places in `questions`, in an order whose every beginning covers the most meanings."""
        places: dict[str, list[int]] = defaultdict(list)
        for place, (question, _) in enumerate(questions):
            places[embedded_text(question)].append(place)
        if not places:
            return []
        origins = {text: questions[places[text][0]][1] for text in sorted(places)}
        templates, vectors = self._templates(origins)
        texts = _one_of_each_first([templates[row] for row in by_variety(vectors)])
        return _one_of_each_first([places[text] for text in texts])

    def _templates(self, origins: Mapping[str, TextOrigin]) -> tuple[list[list[str]], Vectors]:
        """The texts of each template, and a vector for each template."""
        texts = list(origins)
        templates = by_template(texts)
        vectors = centres(self._vectors.of(origins), templates)
        return [[texts[row] for row in rows] for rows in templates], vectors

    def _named_groups(self, found: Questions) -> dict[str, list[str]]:
        """The texts of each topic, the most typical first."""
        if not found.by_text:
            return {}

        def size(group: list[str]) -> int:
            return sum(len(found.by_text[text]) for text in group)

        templates, vectors = self._templates(found.origins)
        groups = [_one_of_each_first([templates[row] for row in rows]) for rows in cluster(vectors)]
        topics = sorted((group for group in groups if size(group) > 1), key=size, reverse=True)
        names = name_groups([{text: size([text]) for text in group} for group in topics])
        named = dict(zip(names, topics, strict=True))
        if lone := sorted(group[0] for group in groups if size(group) == 1):
            named["Other"] = named.pop("Other", []) + lone
        return named

    def _signals(self, project: str, traces: Collection[str]) -> Marks:
        wanted = columns("trace_id", "span_id", "signal_name")
        where = expr("trace_id in traces", traces=traces)
        return _marks(self._finder.select(Query(project, where, wanted, each_signal=True)))

    def _links(self, project: str, traces: Collection[str], linked: Collection[str]) -> Marks:
        where = expr("trace_id in traces and span_id in linked", traces=traces, linked=linked)
        wanted = columns("trace_id", "span_id", "name")
        return _marks(self._finder.select(Query(project, where, wanted)))


def _one_of_each_first(groups: Sequence[Sequence[T]]) -> list[T]:
    return [group[0] for group in groups] + [each for group in groups for each in group[1:]]


def _marks(rows: pa.Table) -> Marks:
    marks: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for trace_id, span_id, name in zip(*rows.to_pydict().values(), strict=True):
        marks[trace_id, span_id].add(name)
        marks[trace_id, None].add(name)
    return marks


def _marks_on(span: AskedSpan, marks: Marks) -> Collection[str]:
    """A root stands for its whole trace."""
    return marks.get((span.trace_id, span.span_id if span.parent_id else None), ())


def _topic(name: str, by_text: list[list[AskedSpan]], signals: Marks, links: Marks | None) -> Topic:
    spans = [span for same in by_text for span in same]
    found = [names for span in spans if (names := _marks_on(span, signals))]
    counts = Counter(name for names in found for name in sorted(names))
    return {
        "name": name,
        "count": len(spans),
        "questions": [same[0].question for same in by_text[:_TYPICAL_QUESTIONS]],
        "failed": len(found),
        "failure_rate": len(found) / len(spans),
        "signals": [{"name": signal, "count": count} for signal, count in counts.most_common()],
        "covered": None if links is None else sum(bool(_marks_on(span, links)) for span in spans),
        "span_ids": [span.span_id for span in spans],
    }

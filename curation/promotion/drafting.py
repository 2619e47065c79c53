"""Makes the example for each span: maps it, decides whether it needs review, and masks it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import pyarrow as pa

from collector.errors import InvalidInputError, TooLargeError
from collector.model.json_text import as_text, is_too_deep
from collector.model.span import Span, spans_from
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation
from curation.datasets.admission import Candidate
from curation.datasets.content import input_hash, is_blank, json_text
from curation.datasets.model import OBSERVED_OUTPUT, Content, Link, Review
from curation.promotion.feedback import annotations_by_id, annotations_json, error_of, marks_bad
from curation.promotion.mapping import default_example, is_truncated, own_metadata
from curation.promotion.payloads import Record
from curation.promotion.plan import Plan
from curation.promotion.sampling import split_of
from curation.promotion.targets import Targets

_BATCH_SPANS = 200


class Mapped(msgspec.Struct, gc=False):
    span: Span
    computed: Mapping[str, Any]
    """The values that the store worked out for a custom mapping."""
    input: Record
    output: Record
    """By the default mapping."""
    facts: Record
    input_hash: str
    """Of the input before masking, so that masking has no say in what is a duplicate."""


def mapped_batches(finder: SpanFinder, plan: Plan, targets: Targets) -> Iterator[Iterator[Mapped]]:
    """Spans with no input are left out."""
    for chunk in _read_ahead(finder.fetch(plan.recipe.project, targets.rows, plan.columns)):
        for offset in range(0, chunk.num_rows, _BATCH_SPANS):
            yield _mapped(plan, chunk.slice(offset, _BATCH_SPANS))


def _mapped(plan: Plan, rows: pa.Table) -> Iterator[Mapped]:
    """One at a time, so that each is freed before the garbage collector looks through it."""
    columns, own_input = list(plan.columns), bool(plan.input)
    extras = rows.select(columns).to_pylist() if columns else [{}] * rows.num_rows
    for span, computed in zip(spans_from(rows), extras, strict=True):
        given, observed, facts = default_example(span)
        if own_input:
            given = plan.input.read(span, computed)
        if not is_blank(given):
            yield Mapped(span, computed, given, observed, facts, input_hash(given))


def _read_ahead(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk


class Drafts:
    """The candidates for one version. Spans with equal inputs share the first one's example."""

    def __init__(self, finder: SpanFinder, plan: Plan, targets: Targets) -> None:
        self.masked: dict[str | None, Counter[str]] = {}
        """By example key."""
        self.truncated: list[str] = []
        self._plan, self._causes = plan, targets.causes
        self._contents: dict[str, Content] = {}
        """By identity: the input's hash or, where duplicates are kept, the span's id."""
        self._links: list[tuple[str, Link]] = []
        self._bytes = 0
        if targets.rows.num_rows:
            store, trace_ids = finder.store, targets.rows["trace_id"].unique().to_pylist()
            self._span_annotations = annotations_by_id(store, "span", targets.span_ids)
            self._trace_annotations = annotations_by_id(store, "trace", trace_ids)
            self._draft_and_mask(mapped_batches(finder, plan, targets))
        self.candidates = [Candidate(self._contents[identity], k) for identity, k in self._links]

    def _draft_and_mask(self, batches: Iterable[Iterable[Mapped]]) -> None:
        """The search for secrets needs no GIL, so it goes on while the next batch is drafted."""
        with ThreadPoolExecutor(1) as searcher:
            searches = [
                (list(new), searcher.submit(self._plan.redactor.suspects, list(new.values())))
                for new in map(self._draft, batches)
            ]
        for identities, search in searches:
            for place in search.result():
                self._mask(identities[place])

    def _draft(self, batch: Iterable[Mapped]) -> dict[str, bytes]:
        """Returns the JSON of each new example, by identity."""
        recipe, settings = self._plan.recipe, self._plan.settings
        new: dict[str, bytes] = {}
        for item in batch:
            span = item.span
            identity = item.input_hash if recipe.dedupe else span.span_id
            self._links.append((identity, Link(span.span_id, span.trace_id, recipe.project)))
            if truncated := is_truncated(span):
                self.truncated.append(span.span_id)
            if identity not in self._contents:
                parts, review = self._example(item, truncated)
                texts, splits = _texts(parts), split_of(item.input_hash, recipe.splits)
                key = f"span-{span.span_id}"
                self._contents[identity] = Content(key, item.input_hash, review, splits, *texts)
                new[identity] = " ".join(texts).encode()
        self._bytes += sum(map(len, new.values()))
        if self._bytes > settings.max_mib * 2**20:
            raise TooLargeError(
                f"One promotion can hold {settings.max_mib} MiB of examples. This is more. "
                "Narrow the filter, take a sample, or use a rule with backfill, which has no limit."
            )
        return new

    def _mask(self, identity: str) -> None:
        plain = self._contents[identity]
        parts, kinds = self._plan.redactor.mask([plain.input, plain.output, plain.metadata])
        self._contents[identity] = Content(
            plain.key, plain.input_hash, plain.review, plain.splits, *_texts(parts)
        )
        self.masked[plain.key] = kinds

    def _example(self, item: Mapped, truncated: bool) -> tuple[list[Record], Review | None]:
        """The input, output and metadata, and how the example starts."""
        plan, span, facts = self._plan, item.span, item.facts
        went_wrong = self._note_outcome(span, facts)
        expected = observed = item.output
        if plan.output:
            expected = plan.output.read(span, item.computed)
            labels = {key: expected[key] for key in expected if key in plan.output.labels}
            # A label is someone's answer, so it stands even though the span went wrong.
            doubted = went_wrong and len(labels) < len(expected)
            went_wrong = doubted or any(map(is_blank, labels.values()))
            if len(labels) < len(expected) or not is_blank(expected):
                observed = expected
        review: Review | None = None
        if plan.recipe.review == "all" or (went_wrong and plan.recipe.review == "auto"):
            review, expected, facts[OBSERVED_OUTPUT] = "needs_review", {}, observed
        if truncated:
            facts["truncated"] = True
        own = own_metadata(span)
        metadata = own | facts
        if len(metadata) < len(own) + len(facts):
            metadata["span_metadata"] = {key: own[key] for key in facts if key in own}
        if plan.metadata:
            metadata |= plan.metadata.read(span, item.computed)
        return [item.input, expected, metadata], review

    def _note_outcome(self, span: Span, facts: Record) -> bool:
        """Add the error and the annotations to `facts`, and tell whether the span went wrong."""
        status = span.status_code, span.status_message, span.exception_type, span.exception_message
        if error := error_of(*status):
            facts["error"] = error
        said: list[Annotation] = []
        for name, found in (
            ("annotations", self._span_annotations.get(span.span_id)),
            ("trace_annotations", self._trace_annotations.get(span.trace_id)),
        ):
            if found:
                facts[name] = annotations_json(found)
                said += found
        is_root = self._plan.recipe.root or span.parent_id is None
        cause = self._causes.get(span.trace_id) if is_root else None
        if cause and cause["span_id"] != span.span_id:
            facts["cause"] = cause
        return bool(error or cause) or any(marks_bad(item, self._plan.settings) for item in said)


def _texts(parts: Sequence[Record]) -> list[str]:
    try:
        return [json_text(part) for part in parts]
    except InvalidInputError:  # One value that nests too deeply must not sink the promotion.
        return [
            json_text({key: as_text(v) if is_too_deep([v]) else v for key, v in part.items()})
            for part in parts
        ]

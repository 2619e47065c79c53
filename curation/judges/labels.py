"""Finds the spans of a judge that people have labelled, and reads each label as pass or fail."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from collector.errors import InvalidInputError, not_found
from collector.query.language.parse import all_of, expr
from collector.query.select import Query
from collector.signals.built_in.bad_feedback import FeedbackRules, plain_label
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation
from collector.store.side_tables import SpanKey
from curation.contract.judges import JudgeCheckRequest, JudgeDefinition, JudgeLabel
from curation.judges.verdicts import judged_spans


@dataclass(frozen=True)
class LabelledSpans:
    annotation: str
    labels: dict[SpanKey, JudgeLabel]
    warnings: list[str]


def labelled_spans(
    finder: SpanFinder, feedback: FeedbackRules, judge: JudgeDefinition, request: JudgeCheckRequest
) -> LabelledSpans:
    by_name = _by_people(finder, judge)
    name = _chosen_name(judge, request.annotation, by_name)
    fail_labels = set(map(plain_label, request.fail_labels))
    labels: dict[SpanKey, JudgeLabel] = {}
    unknown, disputed = set[str](), 0
    for key, annotations in by_name[name].items():
        read = [(a.label or "", _read(a, feedback, fail_labels)) for a in annotations]
        unknown |= {label for label, meaning in read if not meaning}
        said = {meaning for _, meaning in read if meaning}
        disputed += len(said) > 1
        if len(said) == 1:
            labels[key] = said.pop()
    # Leaving these out would leave the labels of one side, and so a false figure.
    if unknown:
        listed = ", ".join(repr(label[:40]) for label in sorted(unknown)[:10])
        raise InvalidInputError(
            f"It is not clear whether these labels of {name!r} mean pass or fail: {listed}. "
            "Name each label that means fail."
        )
    used = {plain_label(a.label or "") for some in by_name[name].values() for a in some}
    for label in sorted(fail_labels - used):
        raise not_found(f"label of {name!r} named", label, used)
    if not labels:
        raise InvalidInputError(f"People disagree on every span that has {name!r}.")
    warnings = [f"People disagree on {disputed:,}, which are left out."] if disputed else []
    return LabelledSpans(name, labels, warnings)


def _by_people(
    finder: SpanFinder, judge: JudgeDefinition
) -> dict[str, dict[SpanKey, list[Annotation]]]:
    """By name and span. A label on a trace counts for its root."""
    project = judge.project
    on: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for a in (
        *finder.annotations(project, "span", None),
        *finder.annotations(project, "trace", None),
    ):
        if a.annotator_kind == "HUMAN" and (a.label or a.score is not None):
            on[a.target, a.target_id].append(a)
    spans, traces = ([id_ for target, id_ in on if target == kind] for kind in ("span", "trace"))
    labelled = expr(
        "span_id in spans or (parent_id is None and trace_id in traces)", spans=spans, traces=traces
    )
    columns = {name: expr(name) for name in ("trace_id", "span_id", "start_time", "parent_id")}
    rows = finder.select(
        Query(judge.project, all_of(labelled, judged_spans(finder, judge)), columns)
    )
    by_name: dict[str, dict[SpanKey, list[Annotation]]] = defaultdict(lambda: defaultdict(list))
    for trace_id, span_id, start, parent in zip(*rows.to_pydict().values(), strict=True):
        for a in (*on["span", span_id], *(() if parent else on["trace", trace_id])):
            by_name[a.name][trace_id, span_id, start].append(a)
    return by_name


def _chosen_name(judge: JudgeDefinition, asked: str | None, names: Collection[str]) -> str:
    if not names:
        raise InvalidInputError(
            "Nobody has labelled a span that this judge's filter matches. Annotate some as pass "
            f"or fail under the name {judge.name!r}, on their pages or with `spanmill annotate`."
        )
    if asked and asked not in names:
        raise not_found("annotation by people named", asked, names)
    if asked or judge.name in names or len(names) == 1:
        return asked or (judge.name if judge.name in names else next(iter(names)))
    listed = ", ".join(map(repr, sorted(names)[:10]))
    raise InvalidInputError(f"Say which of people's annotations to check against: {listed}.")


def _read(
    annotation: Annotation, feedback: FeedbackRules, fail_labels: Collection[str]
) -> JudgeLabel | None:
    label = plain_label(annotation.label or "")
    if fail_labels and label:
        return "fail" if label in fail_labels else "pass"
    if feedback.marks_bad(annotation):
        return "fail"
    return "pass" if label in feedback.good_labels or annotation.score is not None else None

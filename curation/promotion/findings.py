"""What is known about how spans went: their signals and annotations, and those beneath them."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from collector.store.interface import Annotation, SpanStore, Target
from collector.store.side_tables import Signal, SpanKey
from collector.store.signals import signals_of
from curation.promotion.outline import NarrowSpan, Outline
from curation.promotion.plan import Plan

DOUBTED = "doubted"
"""The mark of a span that an annotation speaks against."""
_MOST_CAUSES = 10


class Findings(msgspec.Struct, gc=False):
    """What an example records about how its span went."""

    signals: list[tuple[NarrowSpan, Signal]] = []
    """On the span, and then on those beneath it."""
    causes: list[NarrowSpan] = []
    """The first few spans beneath it that went wrong."""
    complaints: list[str] = []
    """The names of the next turn's signals that link to this one, such as `frustration`."""
    is_doubted: bool = False
    """An annotation speaks against it, though it gives no signal."""
    annotations: dict[str, Sequence[Annotation]] = {}
    """By the metadata key that holds them."""

    @property
    def signal_names(self) -> list[str]:
        return sorted({signal.name for _, signal in self.signals})

    @property
    def has_failed(self) -> bool:
        """Feedback on a whole conversation does not say which of its turns failed."""
        is_of_session = self.annotations.keys() == {"session_annotations"}
        return bool(self.signals) or (self.is_doubted and not is_of_session)

    @property
    def review_reasons(self) -> list[str]:
        return ["signal"] * bool(self.signals or self.complaints) + ["annotation"] * self.is_doubted

    @property
    def signal_marks(self) -> list[str]:
        return [*map(signal_mark, self.signal_names), *map(_complaint_mark, self.complaints)]

    @property
    def marks(self) -> str:
        """A word for each finding. A link keeps them, to tell a new finding from an old one."""
        words = [*self.signal_marks, *[DOUBTED] * self.is_doubted]
        if self.annotations:
            said = msgspec.json.encode([*map(_by_name, self.annotations.values())])
            words.append(hashlib.sha256(said).hexdigest()[:8])
        return " ".join(words)

    def metadata(self) -> dict[str, Any]:
        found: dict[str, Any] = {key: _by_name(said) for key, said in self.annotations.items()}
        of_cause = found.pop("cause", None)
        if self.signals:
            found["signals"] = self.signal_names
            # An exception's evidence is in `error` or `cause`.
            shown = [s for _, s in self.signals if s.evidence and s.name != "exception"]
            shown.sort(key=lambda signal: not signal.origin)
            if evidence := {signal.name: signal.evidence for signal in reversed(shown)}:
                found["signal_evidence"] = evidence
        if self.complaints:
            found["next_turn_signals"] = self.complaints
        if self.causes:
            first = self.causes[0]
            cause = {"span_id": first.span_id, "span_name": first.name, "error": first.error}
            found["cause"] = {k: v for k, v in (cause | {"annotations": of_cause}).items() if v}
        return found


def signal_mark(name: str) -> str:
    return f"!{quote(name)}"


def _complaint_mark(name: str) -> str:
    return signal_mark(f"next:{name}")


def signals_by_span(
    store: SpanStore, project: str, trace_ids: Collection[str]
) -> dict[SpanKey, Findings]:
    """The spans of these traces that have a signal on them or beneath them."""
    signals = signals_of(store, project, trace_ids)
    outline = Outline(store, project, {signal.trace_id for signal in signals})
    found: dict[SpanKey, Findings] = {}
    flagged = [(step, s) for s in signals if (step := outline.steps.get(s.span_key))]
    for step, signal in flagged:
        found.setdefault(step.key, Findings()).signals.append((step, signal))
    for step, signal in sorted(flagged, key=lambda pair: not pair[1].origin):
        for ancestor in outline.ancestors(step):
            above = found.setdefault(ancestor.key, Findings())
            if len(above.causes) < _MOST_CAUSES:
                above.causes += [step] * (step not in above.causes)
            elif signal.name in above.signal_names:
                break  # The spans further up have learnt as much as this one.
            above.signals.append((step, signal))
    return found


def note_complaints(
    store: SpanStore, project: str, trace_ids: Collection[str], found: dict[SpanKey, Findings]
) -> None:
    """A user who asks again, or is annoyed, speaks against the whole turn before."""
    names: dict[str, set[str]] = {}
    for signal in store.signals.linking_to(project, trace_ids):
        names.setdefault(signal.related_trace_id or "", set()).add(signal.name)
    for step in Outline(store, project, names.keys()).steps.values():
        found.setdefault(step.key, Findings()).complaints = sorted(names[step.trace_id])


def findings_of(
    store: SpanStore, plan: Plan, spans: Sequence[NarrowSpan], sessions: Sequence[str | None]
) -> dict[SpanKey, Findings]:
    """`sessions` has each span's session. Spans about which nothing is known may be left out."""
    project, trace_ids = plan.recipe.project, {span.trace_id for span in spans}
    found = signals_by_span(store, project, trace_ids)
    note_complaints(store, project, trace_ids, found)
    if plan.selects_by_annotation and (plan.takes_roots or plan.filter.reads_other_spans):
        _note_doubted_beneath(store, plan, trace_ids, found)

    causes = {key: item.causes[0].span_id for key, item in found.items() if item.causes}
    span_ids = {*(span.span_id for span in spans), *causes.values()}
    on_spans = _annotations(store, project, "span", span_ids)
    on_traces = _annotations(store, project, "trace", trace_ids)
    on_sessions = _annotations(store, project, "session", set(filter(None, sessions)))
    if not (on_spans or on_traces or on_sessions):
        return found
    marks_bad = plan.settings.feedback.marks_bad
    for span, session in zip(spans, sessions, strict=True):
        said = {
            "annotations": on_spans.get(span.span_id, ()),
            "trace_annotations": on_traces.get(span.trace_id, ()),
            "session_annotations": on_sessions.get(session or "", ()),
            "cause": on_spans.get(causes.get(span.key, ""), ()),
        }
        if any(said.values()):
            item = found.setdefault(span.key, Findings())
            item.annotations = {name: some for name, some in said.items() if some}
            item.is_doubted |= any(plan.doubts(a) for some in said.values() for a in some)
            # Bad feedback on a trace gives only its root a signal, but may be about any span.
            if span.parent_id and any(map(marks_bad, said["trace_annotations"])):
                item.is_doubted = True
    return found


def _note_doubted_beneath(
    store: SpanStore, plan: Plan, trace_ids: Collection[str], found: dict[SpanKey, Findings]
) -> None:
    """The annotation that the filter selected by may be on a span beneath the promoted one."""
    outline = Outline(store, plan.recipe.project, trace_ids)
    said = _annotations(store, plan.recipe.project, "span", {key[1] for key in outline.steps})
    for step in outline.steps.values():
        if any(map(plan.doubts, said.get(step.span_id, ()))):
            for ancestor in outline.ancestors(step):
                above = found.setdefault(ancestor.key, Findings())
                if above.is_doubted:
                    break
                above.is_doubted, above.causes = True, above.causes or [step]


def _annotations(
    store: SpanStore, project: str, target: Target, ids: Collection[str]
) -> dict[str, list[Annotation]]:
    by_id: dict[str, list[Annotation]] = {}
    for annotation in store.annotations(target, ids, project=project) if ids else ():
        by_id.setdefault(annotation.target_id, []).append(annotation)
    return by_id


def _by_name(annotations: Iterable[Annotation]) -> dict[str, Any]:
    """By name, a list of results: the shape that Phoenix gives an example's annotations."""
    by_name: dict[str, Any] = {}
    for annotation in annotations:
        fields = ("label", "score", "explanation", "annotator_kind", "metadata")
        result = {name: getattr(annotation, name) for name in fields}
        by_name.setdefault(annotation.name, []).append(result)
    return by_name

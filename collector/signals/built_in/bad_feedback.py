"""`bad_feedback`: a person or an evaluator marked the span, its trace or its session as bad."""

import re
from dataclasses import dataclass
from functools import lru_cache, partial

from collector.signals.base import BuiltIn, Finding, Verdicts, shortened
from collector.signals.traces import ScannedSpan, TraceOutline
from collector.store.interface import Annotation
from collector.store.side_tables import JUDGE_IDENTIFIER

_HIGH_IS_BAD = re.compile(r"(?<!non_)(?<!no_)(?<!not_)(toxic|hallucinat|harmful|bias|unsafe|risk)")
_NO_VERDICT = re.compile(r"(^|_)(latency|duration|cost|distance|loss|count|errors?|length)($|_)")
_OUT_OF_FIVE = re.compile(r"(^|_)(stars?|csat)($|_)")


@lru_cache(maxsize=256)
def plain_label(label: str) -> str:
    return "_".join(label.casefold().replace("-", " ").split())


@dataclass(frozen=True)
class FeedbackRules:
    bad_labels: frozenset[str]
    good_labels: frozenset[str]
    bad_below_score: float

    def marks_bad(self, annotation: Annotation) -> bool:
        """A known label decides. Else the score does, read the way that its name suggests."""
        if annotation.identifier == JUDGE_IDENTIFIER:  # A judge gives a signal of its own.
            return False
        name, label = plain_label(annotation.name), plain_label(annotation.label or "")
        if label in self.bad_labels or name == "correction":
            return True
        if label in self.good_labels or annotation.score is None or _NO_VERDICT.search(name):
            return False
        if _HIGH_IS_BAD.search(name):
            return annotation.score > self.bad_below_score
        return annotation.score < (3 if _OUT_OF_FIVE.search(name) else self.bad_below_score)


def _find(rules: FeedbackRules, trace: TraceOutline) -> Verdicts:
    by_span: dict[str, Annotation] = {}
    for annotation in filter(rules.marks_bad, trace.annotations):
        if annotation.target == "span":
            by_span.setdefault(annotation.target_id, annotation)
        elif annotation.target == "trace" or _was_last_turn(trace, annotation):
            by_span.setdefault(trace.top.span_id, annotation)
    return ((step, _finding(step, by_span)) for step in trace.steps)


def _was_last_turn(trace: TraceOutline, annotation: Annotation) -> bool:
    """Feedback on a session counts once, on the turn that it followed."""
    if trace.previous and trace.top.start_time > annotation.created_at:
        return False
    return trace.next_start is None or trace.next_start > annotation.created_at


def _finding(step: ScannedSpan, by_span: dict[str, Annotation]) -> Finding | None:
    if not (annotation := by_span.get(step.span_id)):
        return None
    result = annotation.label or ("given" if annotation.score is None else f"{annotation.score:g}")
    whose = "" if annotation.target == "span" else f" on the {annotation.target}"
    # Its explanation is left out: that is erased with the annotation, and this with the span.
    return Finding(shortened(f"{annotation.name}{whose}: {result}"), annotation.name)


def signal(rules: FeedbackRules) -> BuiltIn:
    return BuiltIn(
        "bad_feedback",
        "An annotation gives a bad label, a bad score or a correction.",
        in_trace=partial(_find, rules),
    )

"""Storing and reading verdicts. A live one is an annotation, and a signal too if it fails."""

from collections.abc import Collection
from contextlib import suppress

from collector.analysis.selection import literal
from collector.errors import NotFoundError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.signals.base import shortened
from collector.store.finder import SpanFinder, newest_first
from collector.store.interface import Annotation, SpanStore
from collector.store.side_tables import JUDGE_IDENTIFIER
from collector.store.signals import Signal
from curation.contract.judges import JudgeDefinition, JudgeLabel, JudgeOptions, JudgeVerdict
from curation.judges.grading import Graded, Rubric
from curation.models.tracing import EVALUATOR_PROJECT, SCOPE

_SHOWN_CHARACTERS = 300
_MOST_EXPLANATION = 2_000


def judged_spans(finder: SpanFinder, options: JudgeOptions) -> Node | None:
    """The condition for the spans that a judge is for, which are never an evaluator's own."""
    ours = "scope_name not in scope and not any(x.span_kind == 'EVALUATOR' for x in trace.spans)"
    return all_of(
        finder.filter(options.project, options.where).condition,
        expr("span_kind != 'EVALUATOR'"),
        expr(ours, scope_name=SCOPE) if options.project == EVALUATOR_PROJECT else None,
    )


def score_of(label: JudgeLabel | None) -> float | None:
    return None if label is None else float(label == "pass")


def stored_verdicts(
    finder: SpanFinder, judge: JudgeDefinition, span_ids: Collection[str]
) -> dict[str, Annotation]:
    """By span id."""
    found = finder.annotations(judge.project, "span", span_ids) if span_ids else []
    return {
        a.target_id: a for a in found if (a.identifier, a.name) == (JUDGE_IDENTIFIER, judge.name)
    }


def save_verdict(store: SpanStore, judge: JudgeDefinition, rubric: Rubric, graded: Graded) -> None:
    """The annotation comes last, since it is what marks the span as done."""
    key, explanation = graded.case.key, (graded.explanation or "")[:_MOST_EXPLANATION]
    # Failures are grouped by the pattern, and alerts send it, so it holds nothing of the span.
    signal = Signal(judge.project, *key, judge.name, shortened(explanation), "The judge failed it")
    store.signals.replace(
        judge.project,
        [key[0]],
        [signal] if graded.label == "fail" else [],
        lambda old: (old.span_key, old.name) == (key, judge.name),
    )
    annotation = Annotation(
        "span",
        key[1],
        judge.name,
        graded.label,
        score_of(graded.label),
        explanation,
        annotator_kind="LLM",
        identifier=JUDGE_IDENTIFIER,
        metadata={"model": rubric.chat.model, "revision": rubric.revision},
        project=judge.project,
        author=f"judge {judge.name}",
    )
    with suppress(NotFoundError):  # The span was erased while the model thought.
        store.annotate([annotation], must_exist=True)


def verdict_filter(name: str, label: JudgeLabel | None) -> str:
    """For the judge's own verdicts. People put their labels under the same name, to check it."""
    annotation = f"annotations[{literal(name)}]"
    own = f"{annotation}.identifier == {literal(JUDGE_IDENTIFIER)}"
    return f"{annotation}.label == {literal(label)} and {own}" if label else own


def newest_verdicts(
    finder: SpanFinder, judge: JudgeDefinition, label: JudgeLabel | None, limit: int
) -> list[JudgeVerdict]:
    where = finder.filter(judge.project, verdict_filter(judge.name, label)).condition
    spans = blank_verdicts(finder, judge.project, where, limit)
    stored = stored_verdicts(finder, judge, [span["span_id"] for span in spans])
    found = []
    for span in spans:
        own = stored.get(span["span_id"])
        if own and label in (None, own.label):
            found.append(filled(span, "pass" if own.label == "pass" else "fail", own.explanation))
    return found


def blank_verdicts(
    finder: SpanFinder, project: str, where: Node | None, limit: int | None = None
) -> list[JudgeVerdict]:
    """The newest matches, with the start of their question and answer."""
    columns = {name: expr(name) for name in ("trace_id", "span_id")} | {
        "question": expr(f"left(coalesce(question, input_value), {_SHOWN_CHARACTERS})"),
        "answer": expr(f"left(coalesce(answer, output_value), {_SHOWN_CHARACTERS})"),
    }
    arrivals = finder.locate(project, where, newest_first(), limit)["arrival"].to_pylist()
    chosen = expr("arrival in ids", ids=arrivals)
    rows = finder.select(Query(project, chosen, columns, order_by=newest_first()))
    return [
        JudgeVerdict(
            trace_id=trace_id,
            span_id=span_id,
            label=None,
            score=None,
            explanation=None,
            error=None,
            question=question,
            answer=answer,
        )
        for trace_id, span_id, question, answer in zip(*rows.to_pydict().values(), strict=True)
    ]


def filled(
    blank: JudgeVerdict, label: JudgeLabel | None, explanation: str | None, error: str | None = None
) -> JudgeVerdict:
    score = score_of(label)
    return {**blank, "label": label, "score": score, "explanation": explanation, "error": error}

"""Trying a judge without changing any span: a dry run, and a check against people's labels."""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from collector.analysis.selection import iso_time
from collector.errors import InvalidInputError
from collector.model.columns import schema_of, structs_from
from collector.model.durations import DAY_NS
from collector.query.language.parse import all_of, expr
from collector.query.select import Query
from collector.store.finder import newest_first
from collector.store.side_tables import SpanKey, TrialVerdict
from curation.contract.judges import (
    Disagreement,
    JudgeAccuracy,
    JudgeCheckRequest,
    JudgeDefinition,
    JudgeLabel,
    JudgePreview,
    JudgePreviewRequest,
)
from curation.judges.accuracy import kappa, share
from curation.judges.cases import Case, read_cases
from curation.judges.grading import Graded, Rubric
from curation.judges.labels import labelled_spans
from curation.judges.runner import JudgeTools
from curation.judges.verdicts import blank_verdicts, filled, judged_spans, stored_verdicts
from curation.promotion.sampling import draw

_CASES_AT_ONCE = 32
_FEW_OF_A_KIND = 10
_KEY_COLUMNS = ("trace_id", "span_id", "start_time")


class CheckRecord(msgspec.Struct):
    """What is kept of a check. The explanations are in the span store, beside their spans."""

    revision: str
    accuracy: JudgeAccuracy
    disagreed: list[SpanKey]


def preview(tools: JudgeTools, request: JudgePreviewRequest) -> JudgePreview:
    finder, project = tools.finder, request.project
    finder.project(project)
    rubric, where = tools.grader.rubric(request), judged_spans(finder, request)
    columns = {name: expr(name) for name in _KEY_COLUMNS}
    rows = finder.select(
        Query(project, where, columns, order_by=newest_first(), limit=request.spans)
    )
    cases = _cases(tools, project, list(zip(*rows.to_pydict().values(), strict=True)))
    results = {each.case.key[:2]: each for each in tools.grader.grade_now(rubric, cases)}
    verdicts = [
        filled(blank, graded.label, graded.explanation, graded.error)
        for blank in blank_verdicts(finder, project, where, request.spans)
        if (graded := results.get((blank["trace_id"], blank["span_id"])))
    ]
    costs = [graded.cost for graded in results.values() if graded.cost is not None]
    per_call = sum(costs) / len(costs) if costs else None
    recent = expr("start_time > since", since=time.time_ns() - DAY_NS)
    stored, per_day = finder.count(project, where), finder.count(project, all_of(where, recent))
    wanted = round(per_day * request.rate)
    affordable = int(request.daily_budget / per_call) if per_call else wanted
    calls = min(wanted, request.daily_calls, affordable)
    warnings = list(finder.filter(project, request.where).warnings)
    if not cases:
        warnings.append("The matches hold no content." if stored else "No stored span matches.")
    if per_call is None and any(graded.label for graded in results.values()):
        warnings.append(unpriced(rubric))
    if calls < wanted:
        warnings.append(f"The daily limits allow only {calls:,} of about {wanted:,} calls.")
    return JudgePreview(
        verdicts=verdicts,
        cost_per_call=per_call,
        matches_per_day=per_day,
        calls_per_day=calls,
        cost_per_day=None if per_call is None else calls * per_call,
        stored_matches=stored,
        backfill_cost=None if per_call is None else stored * request.rate * per_call,
        warnings=warnings,
    )


def unpriced(rubric: Rubric) -> str:
    return (
        f"The cost of {rubric.chat.model} is not known, so only the daily calls limit it. "
        "Add it under [prices] in the configuration."
    )


def check(tools: JudgeTools, judge: JudgeDefinition, request: JudgeCheckRequest) -> CheckRecord:
    """Verdicts that the judge has given already, live or in a check, are not paid for again."""
    rubric = tools.grader.rubric(judge)
    labelled = labelled_spans(tools.finder, tools.grader.masking.feedback, judge, request)
    labels, warnings = labelled.labels, labelled.warnings
    keys = sorted(labels, key=lambda key: draw(0, key[1]))[: request.limit]
    if len(keys) < len(labels):
        warnings.append(f"These are a sample of the {len(labels):,} labelled spans.")
    verdicts = _known_verdicts(tools, judge, rubric, keys)
    new = [key for key in keys if key not in verdicts]
    errors: list[str] = []
    for start in range(0, len(new), _CASES_AT_ONCE):
        cases = _cases(tools, judge.project, new[start : start + _CASES_AT_ONCE])
        results = tools.grader.grade_now(rubric, cases)
        verdicts |= _keep(tools, judge, rubric, results)
        errors += [graded.error for graded in results if graded.error]
        if len(results) < len(cases):
            break
    cause = errors[0] if errors else "They hold no content."
    if not verdicts:
        raise InvalidInputError(f"The judge gave no verdict on the labelled spans. {cause}")
    if left_out := len(keys) - len(verdicts):
        # The cause may quote a span, and this is kept after that span is erased.
        warnings.append(f"{left_out:,} got no verdict, and are left out.")
    pairs = Counter((labels[key], verdict.label) for key, verdict in verdicts.items())
    both, missed = pairs["fail", "fail"], pairs["fail", "pass"]
    false_alarms, neither = pairs["pass", "fail"], pairs["pass", "pass"]
    if min(both + missed, false_alarms + neither) < _FEW_OF_A_KIND:
        warnings.append(
            f"People failed {both + missed:,} of these spans and passed "
            f"{false_alarms + neither:,}. The figures need at least {_FEW_OF_A_KIND} of each."
        )
    accuracy = JudgeAccuracy(
        checked_at=iso_time(time.time_ns()),
        annotation=labelled.annotation,
        spans=len(verdicts),
        both_fail=both,
        only_judge_fails=false_alarms,
        only_people_fail=missed,
        both_pass=neither,
        precision=share(both, both + false_alarms),
        recall=share(both, both + missed),
        kappa=kappa(both, false_alarms, missed, neither),
        stale=False,
        warnings=warnings,
    )
    disagreed = [key for key, verdict in verdicts.items() if verdict.label != labels[key]]
    return CheckRecord(rubric.revision, accuracy, disagreed)


def disagreements(
    tools: JudgeTools, judge: JudgeDefinition, record: CheckRecord
) -> list[Disagreement]:
    """Those whose spans are still stored."""
    kept = _trial_verdicts(tools, judge, record.revision, record.disagreed)
    by_ids = {key[:2]: verdict for key, verdict in kept.items()}
    where = expr("span_id in ids", ids=[key[1] for key in kept])
    return [
        {**filled(blank, own.label, own.explanation), "people": _opposite(own.label)}
        for blank in blank_verdicts(tools.finder, judge.project, where)
        if (own := by_ids.get((blank["trace_id"], blank["span_id"])))
    ]


def _opposite(label: JudgeLabel) -> JudgeLabel:
    return "fail" if label == "pass" else "pass"


def _cases(tools: JudgeTools, project: str, keys: Sequence[SpanKey]) -> list[Case]:
    found = read_cases(tools.finder, project, keys)
    return [c for c in found if c.has_content and not tools.grader.is_a_judges_call(c)]


def _known_verdicts(
    tools: JudgeTools, judge: JudgeDefinition, rubric: Rubric, keys: Sequence[SpanKey]
) -> dict[SpanKey, TrialVerdict]:
    live = stored_verdicts(tools.finder, judge, [key[1] for key in keys])
    known = _trial_verdicts(tools, judge, rubric.revision, keys)
    copies = [
        _trial(judge, rubric, key, own.label, own.explanation)
        for key in keys
        if (own := live.get(key[1])) and own.metadata.get("revision") == rubric.revision
    ]
    return known | _put(tools, [copy for copy in copies if known.get(copy.span_key) != copy])


def _trial_verdicts(
    tools: JudgeTools, judge: JudgeDefinition, revision: str, keys: Sequence[SpanKey]
) -> dict[SpanKey, TrialVerdict]:
    rows = tools.followers.store.side_rows("trial_verdicts", judge.project, {k[0] for k in keys})
    wanted = {(key, judge.name, revision) for key in keys}
    stored = structs_from(TrialVerdict, rows)
    return {v.span_key: v for v in stored if (v.span_key, v.judge, v.revision) in wanted}


def _keep(
    tools: JudgeTools, judge: JudgeDefinition, rubric: Rubric, results: Sequence[Graded]
) -> dict[SpanKey, TrialVerdict]:
    graded = [each for each in results if each.label]
    return _put(tools, [_trial(judge, rubric, g.case.key, g.label, g.explanation) for g in graded])


def _trial(
    judge: JudgeDefinition, rubric: Rubric, key: SpanKey, label: str | None, why: str | None
) -> TrialVerdict:
    known: JudgeLabel = "pass" if label == "pass" else "fail"
    return TrialVerdict(judge.project, *key, judge.name, rubric.revision, known, why or "")


def _put(tools: JudgeTools, verdicts: Sequence[TrialVerdict]) -> dict[SpanKey, TrialVerdict]:
    if rows := list(map(msgspec.structs.asdict, verdicts)):
        table = pa.Table.from_pylist(rows, schema_of(TrialVerdict))
        tools.followers.store.put("trial_verdicts", table)
    return {verdict.span_key: verdict for verdict in verdicts}

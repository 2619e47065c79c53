"""What a comparison's report says, as blocks that the terminal and Markdown both lay out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from curation.contract.comparisons import (
    TASK_COMPLETED,
    CallChange,
    CandidateReport,
    ComparedExample,
    Comparison,
    DiffPiece,
    EvaluatorResult,
    RunTotals,
    Side,
)
from curation.contract.experiments import Experiment, RunDetail, RunUsage, ScoreSummary
from spanmill.cli.output import counted, one_line, print_table


class Quoted(str):
    """Users' text, which a format must keep from being read as markup."""


TableCell: TypeAlias = str | int | tuple[str, ...]


@dataclass(frozen=True)
class HeadingBlock:
    parts: tuple[str, ...]
    level: int = 3


@dataclass(frozen=True)
class NotesBlock:
    lines: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class TableBlock:
    headers: Sequence[str]
    rows: Sequence[Sequence[TableCell]]


@dataclass(frozen=True)
class DiffBlock:
    pieces: Sequence[DiffPiece]


Block: TypeAlias = HeadingBlock | NotesBlock | TableBlock | DiffBlock

_MOST_FLAKY = 10


def quoted(value: Any) -> Quoted:
    return Quoted(one_line(value))


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign}.3f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:{sign}.2e}"


def blocks(
    comparison: Comparison, examples: Sequence[ComparedExample], show: str
) -> Iterator[Block]:
    if comparison["means_apart"]:
        yield from _own_means(comparison)
    for candidate in comparison["candidates"]:
        names = (
            quoted(side["label"]) for side in (candidate["experiment"], comparison["baseline"])
        )
        yield HeadingBlock((next(names), " against ", next(names), f": {candidate['verdict']}"), 2)
        yield from _verdicts(comparison, candidate)
        yield _totals(candidate)
        if groups := candidate["groups"]:
            yield HeadingBlock(("By ", quoted(comparison["by"])))
            rows = [
                [
                    "(none)" if group["name"] is None else quoted(group["name"]),
                    *_row(comparison, result),
                ]
                for group in groups
                for result in group["evaluators"]
            ]
            yield TableBlock(["Group", *_headers(comparison)], rows)
        yield from _flaky(candidate)
    if examples:
        order = "Worst regressions" if show == "regressed" else f"Examples ({show})"
        yield HeadingBlock((order,), 2)
        for example in examples:
            yield from _example(comparison, example)
    yield from _gate(comparison)


def _own_means(comparison: Comparison) -> Iterator[Block]:
    experiments = [comparison["baseline"], *(c["experiment"] for c in comparison["candidates"])]
    rows: list[list[TableCell]] = [
        [quoted(name), quoted(one["label"]), one["example_count"], mean_with_gaps(own[name])]
        for name in comparison["scores"][0]
        for one, own in zip(experiments, comparison["scores"], strict=True)
    ]
    yield HeadingBlock(("Means, each over its experiment's own examples",), 2)
    yield TableBlock(["Evaluator", "Experiment", "Examples", "Mean"], rows)


def _verdicts(comparison: Comparison, candidate: CandidateReport) -> Iterator[Block]:
    results = candidate["evaluators"]
    if results:
        yield TableBlock(_headers(comparison), [_row(comparison, result) for result in results])
    left_out = candidate["left_out"]
    reasons = {
        "not run by both": candidate["not_run"],
        "changed between the dataset versions": left_out["changed"],
        "only in the baseline": left_out["only_in_baseline"],
        "only in the candidate": left_out["only_in_candidate"],
    }
    compared = candidate["compared"]
    lines: list[tuple[str, ...]] = [(f"Compared on {counted(compared, 'example')}.",)]
    if parts := [f"{count:,} {reason}" for reason, count in reasons.items() if count]:
        lines.append((f"Left out: {', '.join(parts)}.",))
    if unlabelled := candidate["without_expected_output"]:
        lines.append((f"No expected output: {unlabelled:,} of the {compared:,} compared.",))
    if comparison["tests"] > 1:
        lines.append((f"Intervals and p-values are corrected for {comparison['tests']} tests.",))
    if not results:
        lines.append(("Neither experiment has evaluations.",))
    for result in results:
        remarks = [result["remark"]]
        if 0 < result["pairs"] < compared:
            remarks.append(
                f"Its figures are of the {result['pairs']:,} that both have a result for."
            )
        if result["name"] != TASK_COMPLETED:  # The table of totals has its counts.
            remarks += (_gaps("baseline", result), _gaps("candidate", result))
        lines += [(quoted(result["name"]), f": {remark}") for remark in remarks if remark]
    yield NotesBlock(lines)


def _headers(comparison: Comparison) -> list[str]:
    interval = f"{100 * (1 - comparison['alpha']):g}% interval"
    return ["Evaluator", "Baseline", "Candidate", "Change", interval, "+/-/=", "Verdict"]


def _row(comparison: Comparison, result: EvaluatorResult) -> list[TableCell]:
    limits = result["low"], result["high"]
    has_means = not (comparison["means_apart"] and result["is_partial"])
    return [
        (quoted(result["name"]), " (lower is better)" * result["lower_is_better"]),
        mean(result["baseline"]) if has_means else "-",
        mean(result["candidate"]) if has_means else "-",
        number(result["difference"], "+"),
        "-" if None in limits else " to ".join(number(limit, "+") for limit in limits),
        f"{result['improved']}/{result['regressed']}/{result['unchanged']}",
        "too small to tell" if result["too_small"] else result["verdict"],
    ]


def mean(summary: ScoreSummary) -> str:
    if labels := summary["labels"]:
        return quoted(", ".join(f"{label} {count}" for label, count in labels.items()))
    return number(summary["mean"])


def print_scores(scores: dict[str, ScoreSummary]) -> None:
    rows = (
        [name, mean(s), s["scored"], s["crashed"], s["not_a_number"], s["missing"]]
        for name, s in scores.items()
    )
    print_table(["Evaluator", "Mean", "Scored", "Task crashed", "NaN", "Missing"], rows)


def mean_with_gaps(summary: ScoreSummary) -> str:
    missing = summary["missing"] + summary["not_a_number"]
    text = mean(summary) + (f" ({missing:,} missing)" if missing else "")
    return Quoted(text) if summary["labels"] else text


def _gaps(side: Side, result: EvaluatorResult) -> str | None:
    summary, score = result[side], result["crash_score"]
    counted_as = f"{score:g}" if result["kind"] == "score" else "failures"
    kinds = {
        f"crashed (counted as {counted_as})": summary["crashed"],
        "NaN (skipped)": summary["not_a_number"],
        "missing because the evaluator crashed": summary["evaluator_errors"],
        "missing": summary["missing"] - summary["evaluator_errors"],
    }
    found = [f"{count:,} {text}" for text, count in kinds.items() if count]
    return f"In the {side}, {', '.join(found)}." if found else None


def _totals(candidate: CandidateReport) -> TableBlock:
    rows: list[list[TableCell]] = [
        [
            side.capitalize(),
            *(totals["runs"], totals["crashed"], totals["missing"]),
            *usage(totals["median_latency_ms"], totals),
        ]
        for side, totals in candidate["totals"].items()
    ]
    return TableBlock(["", "Runs", "Crashed", "Missing", "Median latency", "Tokens", "Cost"], rows)


def usage(latency_ms: float | None, used: RunTotals | RunUsage) -> list[str]:
    return [
        "-" if latency_ms is None else f"{latency_ms:,.{int(latency_ms < 10)}f} ms",
        "-" if used["total_tokens"] is None else f"{used['total_tokens']:,}",
        "-" if used["cost"] is None else f"${used['cost']:,.4f}",
    ]


def _flaky(candidate: CandidateReport) -> Iterator[Block]:
    if count := candidate["flaky_count"]:
        yield HeadingBlock((f"{counted(count, 'flaky example')}",))
        rows = [
            [
                quoted(row["example"]["id"]),
                quoted(row["example"]["input"]),
                row["side"],
                quoted(row["evaluator"]),
                quoted(", ".join(r if isinstance(r, str) else f"{r:.3g}" for r in row["results"])),
            ]
            for row in candidate["flaky"][:_MOST_FLAKY]
        ]
        yield TableBlock(["Example", "Input", "In", "Evaluator", "Repetitions"], rows)


def _example(comparison: Comparison, row: ComparedExample) -> Iterator[Block]:
    example = row["example"]
    yield HeadingBlock((quoted(example["input"]),))
    facts: list[tuple[str, ...]] = [("Example ", quoted(example["id"]))]
    if example["output"]:
        facts.append(("Expected: ", quoted(example["output"])))
    if source := example["source"]:
        trace = (" of trace ", quoted(source["trace_id"])) if source["trace_id"] else ()
        facts.append(("From span ", quoted(source["span_id"]), *trace))
    facts += _runs(comparison["baseline"], row["baseline"], row["baseline_shown_repetition"])
    for candidate, own in zip(comparison["candidates"], row["candidates"], strict=True):
        facts += _runs(candidate["experiment"], own["runs"], own["shown_repetition"])
        facts += [
            (quoted(name), f": {number(score['baseline'])} to {number(score['candidate'])}")
            for name, score in own["scores"].items()
            if score["status"] in ("regressed", "improved", "missing")
        ]
        yield NotesBlock(facts)
        if any(call["change"] != "same" for call in own["tool_calls"]):
            yield TableBlock(
                ["Tool call", "Change", "Baseline", "Candidate"], _calls(own["tool_calls"])
            )
        if own["diff"]:
            yield DiffBlock(own["diff"])
        facts = []


def _calls(calls: Sequence[CallChange]) -> list[list[TableCell]]:
    return [
        [quoted(c["name"]), c["change"], quoted(c["old_arguments"]), quoted(c["new_arguments"])]
        for c in calls
    ]


def _runs(
    experiment: Experiment, runs: Sequence[RunDetail], repetition: int | None
) -> Iterator[tuple[str, ...]]:
    """The run that the diff is of, and what crashed in any."""
    name = quoted(experiment["label"])
    if not (shown := next((run for run in runs if run["repetition_number"] == repetition), None)):
        yield (name, ": no run")
        return
    facts = [f"run {repetition} of {len(runs)}"] if len(runs) > 1 else []
    if len(runs) > 1 and (crashed := sum(bool(run["error"]) for run in runs)):
        facts.append(f"{crashed} of {len(runs)} crashed")
    facts += [fact for fact in usage(shown["latency_ms"], shown["usage"]) if fact != "-"]
    facts += [f"trace {shown['trace_id']}"] if shown["trace_id"] else []
    yield (name, ": ", quoted(", ".join(facts)))
    crashes = [("task", run["error"]) for run in runs]
    crashes += [(e["name"], e["error"]) for run in runs for e in run["evaluations"]]
    for what, error in dict.fromkeys(crashes):
        if error:
            yield (name, ": ", quoted(what), " crashed with ", quoted(error))


def _gate(comparison: Comparison) -> Iterator[Block]:
    if comparison["passed"] is None:
        return
    yield HeadingBlock((f"Gate {'passed' if comparison['passed'] else 'failed'}",), 2)
    yield NotesBlock(
        [
            (quoted(c["experiment"]["label"]), ", ", quoted(check["name"]), f": {check['message']}")
            for c in comparison["candidates"]
            for check in c["checks"]
            if not check["passed"]
        ]
    )

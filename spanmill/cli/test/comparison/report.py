"""What a comparison's report says, as blocks that the terminal and Markdown both lay out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from spanmill.cli.output import counted, one_line

Record: TypeAlias = Mapping[str, Any]


class Quoted(str):
    """Users' text, which a format must keep from being read as markup."""


Cell: TypeAlias = str | int | tuple[str, ...]


@dataclass(frozen=True)
class Heading:
    parts: tuple[str, ...]
    level: int = 3


@dataclass(frozen=True)
class Notes:
    lines: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Diff:
    pieces: Sequence[Record]


Block: TypeAlias = Heading | Notes | Table | Diff

_MOST_FLAKY = 10
_TASK_COMPLETED = "(task completed)"


def quoted(value: Any) -> Quoted:
    return Quoted(one_line(value))


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign}.3f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:{sign}.2e}"


def blocks(comparison: Record, examples: Sequence[Record], show: str) -> Iterator[Block]:
    for candidate in comparison["candidates"]:
        names = (quoted(side["name"]) for side in (candidate["experiment"], comparison["baseline"]))
        yield Heading((next(names), " against ", next(names), f": {candidate['verdict']}"), 2)
        yield from _verdicts(comparison, candidate)
        yield _totals(candidate)
        if groups := candidate["groups"]:
            yield Heading(("By ", quoted(comparison["by"])))
            rows = [
                [quoted(group["name"]) if group["name"] is not None else "(none)", *_row(result)]
                for group in groups
                for result in group["evaluators"]
            ]
            yield Table(["Group", *_headers(comparison)], rows)
        yield from _flaky(candidate)
    if examples:
        order = "Worst regressions" if show == "regressed" else f"Examples ({show})"
        yield Heading((order,), 2)
        for example in examples:
            yield from _example(comparison, example)
    yield from _gate(comparison)


def _verdicts(comparison: Record, candidate: Record) -> Iterator[Block]:
    results = candidate["evaluators"]
    if results:
        yield Table(_headers(comparison), [_row(result) for result in results])
    left_out = candidate["left_out"]
    reasons = {
        "changed": "changed between the dataset versions",
        "only_in_baseline": "only in the baseline",
        "only_in_candidate": "only in the candidate",
    }
    lines: list[tuple[str, ...]] = [(f"Compared on {counted(candidate['compared'], 'example')}.",)]
    if parts := [f"{left_out[key]:,} {reason}" for key, reason in reasons.items() if left_out[key]]:
        lines.append((f"Left out: {', '.join(parts)}.",))
    if comparison["tests"] > 1:
        lines.append((f"Intervals and p-values are corrected for {comparison['tests']} tests.",))
    if not results:
        lines.append(("Neither experiment has evaluations.",))
    for result in results:
        remarks = [result["remark"]]
        if result["name"] != _TASK_COMPLETED:  # The table of totals has its counts.
            remarks += (_gaps(side, result) for side in ("baseline", "candidate"))
        lines += [(quoted(result["name"]), f": {remark}") for remark in remarks if remark]
    yield Notes(lines)


def _headers(comparison: Record) -> list[str]:
    interval = f"{100 * (1 - comparison['alpha']):g}% interval"
    return ["Evaluator", "Baseline", "Candidate", "Change", interval, "+/-/=", "Verdict"]


def _row(result: Record) -> list[Cell]:
    limits = result["low"], result["high"]
    return [
        (quoted(result["name"]), " (lower is better)" * result["lower_is_better"]),
        mean(result["baseline"]),
        mean(result["candidate"]),
        number(result["difference"], "+"),
        "-" if None in limits else " to ".join(number(limit, "+") for limit in limits),
        f"{result['improved']}/{result['regressed']}/{result['unchanged']}",
        "too small to tell" if result["too_small"] else result["verdict"],
    ]


def mean(summary: Record) -> str:
    if labels := summary["labels"]:
        return quoted(", ".join(f"{label} {count}" for label, count in labels.items()))
    return number(summary["mean"])


def _gaps(side: str, result: Record) -> str | None:
    kinds = {
        "crashed": "crashed (counted as failures)",
        "not_a_number": "NaN (skipped)",
        "missing": "missing",
    }
    found = [f"{result[side][key]:,} {text}" for key, text in kinds.items() if result[side][key]]
    return f"In the {side}, {', '.join(found)}." if found else None


def _totals(candidate: Record) -> Table:
    rows: list[list[Cell]] = [
        [
            side.capitalize(),
            *(totals[key] for key in ("runs", "crashed", "missing")),
            *usage(totals["median_latency_ms"], totals),
        ]
        for side, totals in candidate["totals"].items()
    ]
    return Table(["", "Runs", "Crashed", "Missing", "Median latency", "Tokens", "Cost"], rows)


def usage(latency_ms: float | None, used: Record) -> list[str]:
    return [
        "-" if latency_ms is None else f"{latency_ms:,.{int(latency_ms < 10)}f} ms",
        "-" if used["total_tokens"] is None else f"{used['total_tokens']:,}",
        "-" if used["cost"] is None else f"${used['cost']:,.4f}",
    ]


def _flaky(candidate: Record) -> Iterator[Block]:
    if count := candidate["flaky_count"]:
        yield Heading((f"{counted(count, 'flaky example')}",))
        rows = [
            [
                *(quoted(row["example"][key]) for key in ("id", "input")),
                row["side"],
                quoted(row["evaluator"]),
                quoted(", ".join(r if isinstance(r, str) else f"{r:.3g}" for r in row["results"])),
            ]
            for row in candidate["flaky"][:_MOST_FLAKY]
        ]
        yield Table(["Example", "Input", "In", "Evaluator", "Repetitions"], rows)


def _example(comparison: Record, row: Record) -> Iterator[Block]:
    example = row["example"]
    yield Heading((quoted(example["input"]),))
    facts: list[tuple[str, ...]] = [("Example ", quoted(example["id"]))]
    if example["output"]:
        facts.append(("Expected: ", quoted(example["output"])))
    if source := example["source"]:
        trace = (" of trace ", quoted(source["trace_id"])) if source["trace_id"] else ()
        facts.append(("From span ", quoted(source["span_id"]), *trace))
    facts += _runs(comparison["baseline"], row["baseline"])
    for candidate, outcome in zip(comparison["candidates"], row["candidates"], strict=True):
        facts += _runs(candidate["experiment"], outcome["runs"])
        facts += [
            (quoted(name), f": {number(score['baseline'])} to {number(score['candidate'])}")
            for name, score in outcome["scores"].items()
            if score["status"] in ("regressed", "improved", "missing")
        ]
        yield Notes(facts)
        if outcome["diff"]:
            yield Diff(outcome["diff"])
        facts = []


def _runs(experiment: Record, runs: Sequence[Record]) -> Iterator[tuple[str, ...]]:
    """The first run, and what crashed in any."""
    name = quoted(experiment["name"])
    if not runs:
        yield (name, ": no run")
        return
    facts = [fact for fact in usage(runs[0]["latency_ms"], runs[0]["usage"]) if fact != "-"]
    facts += [f"trace {runs[0]['trace_id']}"] if runs[0]["trace_id"] else []
    yield (name, ": ", quoted(", ".join(facts)))
    crashes = [("task", run["error"]) for run in runs]
    crashes += [(e["name"], e["error"]) for run in runs for e in run["evaluations"]]
    for what, error in dict.fromkeys(crashes):
        if error:
            yield (name, ": ", quoted(what), " crashed with ", quoted(error))


def _gate(comparison: Record) -> Iterator[Block]:
    if comparison["passed"] is None:
        return
    yield Heading((f"Gate {'passed' if comparison['passed'] else 'failed'}",), 2)
    yield Notes(
        [
            (quoted(c["experiment"]["name"]), ", ", quoted(check["name"]), f": {check['message']}")
            for c in comparison["candidates"]
            for check in c["checks"]
            if not check["passed"]
        ]
    )

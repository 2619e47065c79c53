"""`spanmill trace`."""

from collections import defaultdict
from collections.abc import Iterator

import click
from rich.text import Text

from collector.contract.annotations import AnnotationReply
from collector.contract.traces import Trace, TraceStep
from curation.contract.signals import SpanSignal
from spanmill.cli.find.span_options import dollars, duration, local_time
from spanmill.cli.output import console, counted, one_line, print_json, printable
from spanmill.cli.remote import remote
from spanmill.client import Client

_SPAN_ID_DIGITS = 16
_DEEPEST_INDENT = 30
_TURN = ("question", "answer")
_LONGEST_TEXT = 500


@click.command()
@click.argument("trace_id", metavar="ID")
@click.option("--project", "-p", help="Only the spans in this project.")
@remote
def trace(client: Client, as_json: bool, trace_id: str, project: str | None) -> None:
    """Show a trace as a tree, with its signals. ID is its id, or that of any of its spans.

    \b
    Example:
      spanmill trace 4bf92f3577b34da6a3ce929d0e0e4736
    """
    if len(trace_id.removeprefix("0x")) == _SPAN_ID_DIGITS:
        trace_id = client.spans.get(trace_id, project)["context"]["trace_id"]
    found = client.spans.trace(trace_id, project)
    signals = client.signals.of_trace(found)
    if as_json:
        print_json({**found, "signals": signals})
        return
    evidence: dict[str, list[Text]] = defaultdict(list)
    for signal in signals:
        evidence[signal["span_id"]] += _evidence(signal)
    annotations = defaultdict(list)
    for annotation in found["annotations"]:
        annotations[annotation.get("span_id")].append(annotation)
    lines = [_heading(found) + _badges(annotations[None]), *_turn(client, found)]
    for step, branch in zip(found["spans"], _branches(found["spans"]), strict=True):
        lines.append(_line(step, branch) + _badges(annotations[step["span_id"]]))
        indent = " " * (_SPAN_ID_DIGITS + 2) + branch.replace("├─", "│ ").replace("└─", "  ")
        indent += "│ " if step["children"] else "  "
        lines += (Text.assemble((indent, "dim"), line) for line in evidence[step["span_id"]])
    console().print(Text("\n").join(lines), soft_wrap=True)


def _heading(found: Trace) -> Text:
    steps = found["spans"]
    unpriced = any(
        step["total_tokens"] and step["cost"] is None for step in steps if not step["children"]
    )
    facts = [
        one_line(", ".join(sorted({step["project"] for step in steps}))),
        local_time(found["start_time"]),
        duration(found["latency_ms"]),
        counted(found["span_count"], "span"),
        f"{found['error_count']:,} failed" if found["error_count"] else "",
        counted(found["token_count_total"], "token") if found["token_count_total"] else "",
        "cost unknown" if unpriced and found["cost"] is None else dollars(found["cost"], unpriced),
    ]
    return Text.assemble((f"Trace {found['trace_id']}\n", "bold"), " · ".join(filter(None, facts)))


def _turn(client: Client, found: Trace) -> Iterator[Text]:
    """The question and the answer of the trace's first span."""
    top = found["spans"][0]
    where = f"trace_id == '{found['trace_id']}' and span_id == '{top['span_id']}'"
    with client.spans.stream(top["project"], where, select=_TURN, limit=1) as stream:
        for row in stream.rows(str):
            for name, text in zip(_TURN, row, strict=True):
                if text:
                    shown = printable(" ".join(text[:_LONGEST_TEXT].split()))
                    shown += "…" if len(text) > _LONGEST_TEXT else ""
                    yield Text.assemble((f"{name.capitalize()}: ", "dim"), shown)


def _branches(steps: list[TraceStep]) -> Iterator[str]:
    """The lines that lead to each step."""
    siblings_to_come: list[int] = []
    for step in steps:
        del siblings_to_come[step["depth"] :]
        if not siblings_to_come:
            yield ""
        else:
            siblings_to_come[-1] -= 1
            *above, own = siblings_to_come[-_DEEPEST_INDENT:]
            yield "".join("│  " if more else "   " for more in above) + ("├─ " if own else "└─ ")
        siblings_to_come.append(step["children"])


def _line(step: TraceStep, branch: str) -> Text:
    failed = step["status_code"] == "ERROR"
    facts = [
        "" if step["span_kind"] == "UNKNOWN" else step["span_kind"],
        duration(step["latency_ms"]),
        one_line(step["model_name"]),
        counted(step["total_tokens"], "token") if step["total_tokens"] else "",
        dollars(step["cost"]),
        f"(detached from {step['parent_id']})" if step["orphan"] else "",
    ]
    line = Text.assemble(
        (f"{step['span_id']}  {branch}", "dim"),
        (one_line(step["name"]), "bold red" if failed else "bold"),
        f"  {'  '.join(filter(None, facts))}",
    )
    if failed:
        cause = one_line(step["status_message"] or step["exception_type"])
        line.append(f"  ERROR {cause}".rstrip(), "red")
    return line


def _evidence(signal: SpanSignal) -> list[Text]:
    """An exception is shown on its span's own line."""
    if signal["name"] == "exception":
        return []
    before = signal["related_span_id"]
    words = printable(signal["evidence"]) + (f" (after the answer {before})" if before else "")
    return [Text.assemble((f"{printable(signal['name'])}: ", "bold yellow"), (words, "yellow"))]


def _badges(annotations: list[AnnotationReply]) -> Text:
    badges = Text(style="cyan")
    for annotation in annotations:
        result = annotation["result"]
        values = [one_line(value) for value in (result["label"], result["score"])]
        shown = " ".join(filter(None, values)) or one_line(result["explanation"])
        badges.append(f"  [{one_line(annotation['name'])}: {shown}]")
    return badges

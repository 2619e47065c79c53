"""Conversations: the traces in which some span has the same `session.id`."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from collector.analysis.paging import Int64, ResultPage, after, cursor_at
from collector.analysis.selection import Selection, columns
from collector.analysis.traces import TraceSummary, summaries
from collector.analysis.usage import total_usage
from collector.contract.reports import TokenUsage
from collector.errors import NotFoundError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder

MAX_MATCHING_TRACES = 100_000


@dataclass(frozen=True)
class Session:
    project: str
    session_id: str
    traces: list[TraceSummary]
    """Oldest first, and never empty."""

    @property
    def start_time(self) -> int:
        return self.traces[0].start_time

    @property
    def end_time(self) -> int:
        return max(trace.end_time for trace in self.traces)

    @property
    def usage(self) -> TokenUsage:
        return total_usage(trace.usage for trace in self.traces)


@dataclass(frozen=True)
class TurnTexts:
    trace: TraceSummary
    input: str | None
    output: str | None
    question: str | None
    answer: str | None


def session_page(
    finder: SpanFinder,
    project: str,
    limit: int = 100,
    cursor: str | None = None,
    search: str = "",
    ascending: bool = False,
    with_span: Node | None = None,
) -> ResultPage[Session]:
    """By start time, the newest first unless `ascending`.

    `search` is a part of the session id. `with_span` must hold for a span that names the session.
    """
    finder.project(project)
    keys = columns(start="min(start_time)", session_id="session_id")
    order_by = [Order(key, descending=not ascending) for key in keys.values()]
    where = all_of(
        expr("session_id is not None"), expr("part in session_id", part=search) if search else None
    )
    having = all_of(
        after(order_by, cursor, tuple[Int64, str]),
        with_span and expr("count(matches) > 0", matches=with_span),
    )
    query = Query(project, where, keys, False, ["session_id"], having, order_by, limit + 1)
    found = finder.select(query).to_pylist()
    ids = [row["session_id"] for row in found[:limit]]
    next_cursor = cursor_at(found[limit - 1]["start"], ids[-1]) if found[limit:] else None
    return ResultPage(
        _sessions(finder, project, ids, session_members(finder, project, ids)), next_cursor
    )


def in_matching_traces(finder: SpanFinder, selection: Selection) -> tuple[Node | None, bool]:
    """A `with_span` for the selection, and whether older matches were left out.

    It goes by trace, since often only a turn's root names the session.
    """
    where, _ = selection.resolve(finder)
    if not selection.where.strip():
        return where, False
    newest = [Order(expr("max(start_time)"), descending=True)]
    keys, limit = columns("trace_id"), MAX_MATCHING_TRACES + 1
    query = Query(selection.project, where, keys, group_by=list(keys), order_by=newest, limit=limit)
    ids = finder.select(query)["trace_id"].to_pylist()
    return expr("trace_id in ids", ids=ids[:MAX_MATCHING_TRACES]), len(ids) == limit


def get_session(finder: SpanFinder, session_id: str, project: str | None = None) -> Session:
    """Without a project, it is read from the one where it was last active."""
    if members := session_members(finder, project, [session_id]):
        home = max(members, key=lambda member: member["last"])["project"]
        own = [member for member in members if member["project"] == home]
        for session in _sessions(finder, home, [session_id], own):
            return session
    raise NotFoundError(f"There is no session {session_id!r}.")


def session_turns(finder: SpanFinder, session: Session) -> list[TurnTexts]:
    """What was asked and answered in each trace.

    That is the root's input and output. Where a root has none, as a web framework's span does, the
    first input and the last output in the trace stand in. A stored root alone gives the answer, so
    that a turn which crashed has none.
    """
    wanted = columns(
        "trace_id",
        root_input="max(when(parent_id is None, input_value))",
        root_output="max(when(parent_id is None, output_value))",
        input="arg_min(input_value, when(input_value is not None, start_time))",
        output="arg_max(output_value, when(output_value is not None, end_time))",
        question="coalesce(max(when(parent_id is None, question)),"
        " arg_min(question, when(question is not None, start_time)))",
        answer="coalesce(max(when(parent_id is None, answer)),"
        " when(count(parent_id is None) == 0,"
        " arg_max(answer, when(answer is not None, end_time))))",
    )
    in_turns = expr("trace_id in ids", ids=[trace.trace_id for trace in session.traces])
    # By arrival, the store reads the wide columns of these rows alone.
    arrivals = finder.locate(session.project, in_turns)["arrival"].to_pylist()
    where = all_of(in_turns, expr("arrival in arrivals", arrivals=arrivals))
    found = finder.select(Query(session.project, where, wanted, group_by=["trace_id"]))
    rows = {row["trace_id"]: row for row in found.to_pylist()}
    return [
        TurnTexts(
            trace,
            row["root_input"] or row["input"],
            row["root_output"] or row["output"],
            row["question"],
            row["answer"],
        )
        for trace in session.traces
        if (row := rows.get(trace.trace_id))
    ]


def session_members(
    finder: SpanFinder, project: str | None, ids: list[str]
) -> list[dict[str, Any]]:
    """A row for each trace of these sessions, with when it was `last` active in the session."""
    wanted = columns("project", "session_id", "trace_id", last="start_time")
    rows = finder.select(Query(project, expr("session_id in ids", ids=ids), wanted))
    by_time = rows.sort_by("last").to_pylist()
    return list({(r["project"], r["session_id"], r["trace_id"]): r for r in by_time}.values())


def _sessions(
    finder: SpanFinder, project: str, ids: list[str], members: list[dict[str, Any]]
) -> list[Session]:
    totals = summaries(finder, project, [member["trace_id"] for member in members])
    traces = defaultdict(list)
    for session_id, trace_id in ((row["session_id"], row["trace_id"]) for row in members):
        if trace_id in totals:
            traces[session_id].append(totals[trace_id])
    return [
        Session(project, key, sorted(traces[key], key=lambda t: (t.start_time, t.trace_id)))
        for key in ids
        if key in traces
    ]

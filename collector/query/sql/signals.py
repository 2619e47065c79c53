"""The SQL for spans' signals: the stored ones, and `exception`, which is read off the spans."""

from collections.abc import Collection, Mapping

from collector.model.schema import IDENTITY
from collector.query.language.fields import SIGNAL_COLUMNS
from collector.query.language.tree import Type
from collector.query.sql.dialect import Dialect

DisabledSignals = Mapping[str, Collection[str]]
"""By project, the names of the signals that no query sees."""

# Exceptions by which frameworks pause or hand over: LangGraph's, Pydantic AI's and Python's own.
_CONTROL_FLOW = (
    r"^([\w.]+\.)?(GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand"
    r"|ApprovalRequired|CallDeferred|GeneratorExit|Stop(Async)?Iteration)($|[(:])"
)
_EVIDENCE_CHARACTERS = 300
_RERAISED_WITHIN_NS = 20_000_000


def signals_sql(
    dialect: Dialect, spans: str, project: str | None, disabled: DisabledSignals
) -> str:
    """A SELECT of `IDENTITY` and `SIGNAL_COLUMNS`. Exceptions are looked for in `spans`."""
    own = "TRUE" if project is None else f"project = {dialect.text(project)}"
    stored = f"SELECT * FROM {dialect.signals} WHERE {own}"
    shown = [
        f"NOT (project = {dialect.text(owner)} AND name = {dialect.text(name)})"
        for owner, names in disabled.items()
        for name in sorted(names)
        if project in (None, owner)
    ]
    return f"""
        SELECT * FROM (
            SELECT {", ".join((*IDENTITY, *SIGNAL_COLUMNS))} FROM ({stored}) WHERE state = 'active'
            UNION ALL {_exceptions(dialect, spans, stored)})
        WHERE {" AND ".join(shown) or "TRUE"}"""


def with_each_signal(spans: str, signals: str) -> str:
    """The spans, each once for every signal that it has."""
    columns = ", ".join(f"g.{name} AS signal_{name}" for name in SIGNAL_COLUMNS)
    keys = ", ".join(f"g.{key} AS signal_{key}" for key in IDENTITY)
    same_span = " AND ".join(f"{key} = signal_{key}" for key in IDENTITY)
    return f"""(
        SELECT * FROM {spans} AS s JOIN (SELECT {keys}, {columns} FROM {signals} AS g) AS m
        ON {same_span})"""


def _exceptions(dialect: Dialect, spans: str, stored: str) -> str:
    """A failure came up from a child if it is the same exception, wraps it or follows at once."""
    cause = "coalesce(exception_type, status_message)"
    message = "coalesce(nullif(exception_message, ''), status_message)"
    failed = f"""(
        SELECT project, trace_id, span_id, parent_id, start_time, end_time, arrival,
            exception_type, error_pattern,
            {dialect.render("left", message, str(_EVIDENCE_CHARACTERS))} AS message
        FROM {spans}
        WHERE status_code = 'ERROR'
            AND NOT {dialect.render("matches", cause, dialect.text(_CONTROL_FLOW))})"""
    wraps = f"c.message != '' AND {dialect.render('contains', 'p.message', 'c.message')}"
    passed_on = f"""
        SELECT p.arrival FROM {failed} AS p JOIN {failed} AS c
            ON c.project = p.project AND c.trace_id = p.trace_id AND c.parent_id = p.span_id
        WHERE c.span_id != p.span_id AND (
            coalesce(c.exception_type = p.exception_type, TRUE) OR ({wraps})
            OR {dialect.render("subtract", "p.end_time", "c.end_time")}
                BETWEEN 1 AND {dialect.parameter(_RERAISED_WITHIN_NS, Type.INTEGER)})"""
    key = ", ".join(IDENTITY)
    dismissed = f"SELECT {key} FROM ({stored}) WHERE name = 'exception' AND state = 'dismissed'"
    no_text = dialect.render("no_text")
    return f"""
        SELECT {key}, 'exception' AS name,
            coalesce(
                exception_type || ': ' || nullif(message, ''), exception_type, nullif(message, ''),
                nullif(error_pattern, ''), 'Its status is ERROR.'
            ) AS evidence,
            coalesce(error_pattern, '') AS pattern,
            {dialect.render("boolean", f"arrival NOT IN ({passed_on})")} AS origin,
            {no_text} AS related_trace_id, {no_text} AS related_span_id
        FROM {failed} WHERE ({key}) NOT IN ({dismissed})"""

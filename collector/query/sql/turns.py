"""The SQL that finds a turn beneath a root span which records none, as Google ADK's roots do."""

from collections.abc import Sequence
from typing import Literal

from collector.model.schema import SAME_AS_OUTPUT
from collector.query.sql.dialect import Dialect

_IS_AGENT_OR_CALL = "span_kind IN ('AGENT', 'LLM')"


def turn_beneath_sql(
    dialect: Dialect, part: Literal["question", "answer"], spans: str, trace_key: Sequence[str]
) -> str:
    """`trace_key` and `value`, only for the traces whose root lacks that part of its turn.

    The question is the first one, and the answer the last. Other steps count only in a trace
    without agents and model calls, since their input need not come from the user. A last model
    call that failed or only called tools leaves the turn without an answer.
    """
    if part == "question":
        order = f"(NOT {_IS_AGENT_OR_CALL}, start_time, span_kind, span_id)"
        value = dialect.render("arg_min", "question_text", order)
        candidates, lacks = "question_text IS NOT NULL", "question_text IS NULL"
    else:
        order = f"({_IS_AGENT_OR_CALL}, end_time, start_time, span_id)"
        own = f"CASE WHEN answer_text = '{SAME_AS_OUTPUT}' THEN output_value ELSE answer_text END"
        value = dialect.render("arg_max", own, order)
        candidates = "(answer_text IS NOT NULL OR span_kind = 'LLM' AND question_text IS NOT NULL)"
        lacks = "answer_text IS NULL AND status_code != 'ERROR'"
    trace = ", ".join(trace_key)
    return f"""(
        SELECT {trace}, {value} AS value FROM {spans}
        WHERE parent_id IS NOT NULL AND {candidates}
            AND trace_id IN (SELECT trace_id FROM {spans} WHERE parent_id IS NULL AND {lacks})
        GROUP BY {trace})"""

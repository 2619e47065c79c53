"""The names that the language knows. Any other name is a path into a span's attributes."""

from dataclasses import dataclass

import pyarrow as pa

from collector.model.schema import SAME_AS_OUTPUT, STORED_SPANS
from collector.query.language.tree import Relation, Type


@dataclass(frozen=True)
class Field:
    description: str
    definition: str
    """In the language of `expr`."""


def _cumulative(tokens: str) -> str:
    counted = f"counted_{tokens}"
    return f"coalesce({counted}, 0) + sum(d.{counted} for d in descendants if d.{tokens} > 0)"


_MEDIA = ("audio", "image")


def _media_surcharge(side: str, token_type: str) -> str:
    """Audio and image tokens are part of a count, but can have prices of their own."""
    return "".join(
        f" + coalesce(float(llm.token_count.{side}_details.{medium})"
        f" * ({token_type}_{medium}_rate - {token_type}_rate), 0)"
        for medium in _MEDIA
    )


FIELDS = {
    "name": Field("The span's name", "name"),
    "span_kind": Field("LLM, TOOL, AGENT, CHAIN, RETRIEVER and so on", "span_kind"),
    "status_code": Field("OK, ERROR or UNSET", "status_code"),
    "status_message": Field("Why the span failed; '' when unset", "status_message"),
    "span_id": Field("16 hex digits", "span_id"),
    "trace_id": Field("32 hex digits", "trace_id"),
    "parent_id": Field("The parent's span id; None on a root", "parent_id"),
    "start_time": Field("When the span began", "start_time"),
    "end_time": Field("When the span ended", "end_time"),
    "latency_ms": Field("The span's duration in milliseconds", "latency_ms"),
    "question": Field(
        "What the user asked, in any framework",
        "coalesce(question_text, when(parent_id is None, question_beneath))",
    ),
    "answer": Field(
        "What the user was told, in any framework",
        f"coalesce(when(answer_text == {SAME_AS_OUTPUT!r}, output_value), answer_text,"
        " when(parent_id is None and status_code != 'ERROR', answer_beneath))",
    ),
    "exception.type": Field("The type of the span's last exception", "exception_type"),
    "exception.message": Field("The message of the span's last exception", "exception_message"),
    "exception.stacktrace": Field(
        "The stack trace of the span's last exception",
        "coalesce(str(last_exception['exception.stacktrace']),"
        " str(attributes['exception.stacktrace']))",
    ),
    "error_pattern": Field("A failure's message with ids and numbers masked", "error_pattern"),
    "cumulative_token_count.prompt": Field(
        "Prompt tokens of the span and all beneath it", _cumulative("prompt_tokens")
    ),
    "cumulative_token_count.completion": Field(
        "Completion tokens of the span and all beneath it", _cumulative("completion_tokens")
    ),
    "cumulative_token_count.total": Field(
        "All tokens of the span and all beneath it",
        "coalesce(counted_total_tokens, 0)"
        " + sum(d.counted_total_tokens for d in descendants if d.used_tokens > 0)",
    ),
    "prompt_cost": Field(
        "US dollars for the prompt",
        "coalesce(float(llm.cost.prompt), input_cost + cache_read_cost + cache_write_cost)",
    ),
    "completion_cost": Field(
        "US dollars for the completion", "coalesce(float(llm.cost.completion), output_cost)"
    ),
    "total_cost": Field(
        "US dollars for the call; None finds the calls whose cost is unknown",
        "coalesce(float(llm.cost.total), prompt_cost + completion_cost, prompt_cost,"
        " completion_cost)",
    ),
    "dropped_attributes": Field("How many attributes the sender dropped", "dropped_attributes"),
    "dropped_events": Field("How many events the sender dropped", "dropped_events"),
    "dropped_links": Field("How many links the sender dropped", "dropped_links"),
}

ALIASES = {
    "context.span_id": "span_id",
    "context.trace_id": "trace_id",
    "cumulative_llm_token_count_prompt": "cumulative_token_count.prompt",
    "cumulative_llm_token_count_completion": "cumulative_token_count.completion",
    "cumulative_llm_token_count_total": "cumulative_token_count.total",
}

INTERNAL_FIELDS = {
    # Phoenix's totals are prompt plus completion, whatever total was sent.
    "used_tokens": "coalesce(prompt_tokens + completion_tokens, total_tokens, prompt_tokens,"
    " completion_tokens)",
    "counted_prompt_tokens": "when(not repeats_usage, prompt_tokens)",
    "counted_completion_tokens": "when(not repeats_usage, completion_tokens)",
    "counted_total_tokens": "when(not repeats_usage, used_tokens)",
    "counted_cost": "when(not repeats_usage, total_cost)",
    # A prompt count includes the cached tokens.
    "input_tokens": "when(prompt_tokens is not None, greatest(0, prompt_tokens"
    " - coalesce(cache_read_tokens, 0) - coalesce(cache_write_tokens, 0)))",
    "output_tokens": "completion_tokens",
    "input_cost": "input_tokens * input_rate" + _media_surcharge("prompt", "input"),
    "output_cost": "completion_tokens * output_rate" + _media_surcharge("completion", "output"),
    "cache_read_cost": "coalesce(cache_read_tokens, 0) * cache_read_rate",
    "cache_write_cost": "coalesce(cache_write_tokens, 0) * cache_write_rate",
}

TOKEN_TYPES = ("input", "cache_read", "cache_write", "output")
PRICED_TOKENS = (*TOKEN_TYPES, *(f"{side}_{m}" for side in ("input", "output") for m in _MEDIA))

_COLUMN_TYPES = {
    "trace_id": Type.TRACE_ID,
    "span_id": Type.SPAN_ID,
    "parent_id": Type.SPAN_ID,
    "start_time": Type.TIME,
    "end_time": Type.TIME,
    "attribute_keys": Type.LIST,
    "attribute_values": Type.LIST,
    "events": Type.LIST,
}
SPAN_COLUMNS = {
    column.name: _COLUMN_TYPES.get(
        column.name, Type.INTEGER if pa.types.is_integer(column.type) else Type.TEXT
    )
    for column in STORED_SPANS
}

ANNOTATION_COLUMNS = {
    "name": Type.TEXT,
    "label": Type.TEXT,
    "score": Type.REAL,
    "explanation": Type.TEXT,
    "identifier": Type.TEXT,
    "annotator_kind": Type.TEXT,
}

SIGNAL_COLUMNS = {
    "name": Type.TEXT,
    "evidence": Type.TEXT,
    "pattern": Type.TEXT,
    "origin": Type.BOOLEAN,
    "related_trace_id": Type.TEXT,
    "related_span_id": Type.TEXT,
}

COLLECTIONS = {
    "children": Relation.CHILDREN,
    "descendants": Relation.DESCENDANTS,
    "parent_span.children": Relation.SIBLINGS,
    "trace.spans": Relation.TRACE,
    "events": Relation.EVENTS,
    "signals": Relation.SIGNALS,
    "annotations": Relation.SPAN_ANNOTATIONS,
    "evals": Relation.SPAN_ANNOTATIONS,
    "trace_annotations": Relation.TRACE_ANNOTATIONS,
    "session_annotations": Relation.SESSION_ANNOTATIONS,
}

FIELD_DESCRIPTIONS = {name: field.description for name, field in FIELDS.items()} | {
    "attributes": "Any attribute by its key: attributes['llm.model_name']",
    "resource": "The sender's attributes: resource['service.name']",
    "scope.name": "The instrumentation library",
    "scope.version": "The instrumentation library's version",
    "parent_span": "The parent, with all of a span's fields; None if it is not stored",
    "children": "The spans directly beneath this one",
    "descendants": "All spans beneath this one",
    "trace.spans": "All spans of the trace, this one included",
    "events": "The span's events, each with name, time and attributes",
    "signals": "What went wrong: 'refusal' in signals. Each has name, evidence, pattern and origin",
    "annotations": "By name: annotations['quality'].label, .score or .explanation",
    "trace_annotations": "The annotations on the span's trace",
    "session_annotations": "The annotations on the span's session",
    "cost_details": "The cost by token_type, each with is_prompt, tokens, cost and cost_per_token",
}

FUNCTION_DESCRIPTIONS = {
    "any": "Whether a condition holds for some item: any(s.name == 'x' for s in children)",
    "all": "Whether a condition holds for every item",
    "len": "The characters of a text, or the items of a collection, array or object",
    "sum": "The total over a collection: sum(s.latency_ms for s in children)",
    "min": "The least value over a collection",
    "max": "The greatest value over a collection",
    "startswith": "name.startswith('tool.'), where case matters",
    "endswith": "name.endswith('.run'), where case matters",
    "lower": "A text in lowercase",
    "upper": "A text in uppercase",
    "matches": "Whether a regular expression is found: matches(output.value, '[0-9]{5}')",
    "str": "An attribute as text",
    "float": "An attribute as a number",
    "int": "The same as float: it does not round",
    "abs": "A number without its sign",
    "ago": "The time that long before now: start_time > ago('24h')",
    "in_dataset": "Whether a dataset links to the span: in_dataset('golden')",
}

"""Columns that are computed from other parts of a span, at ingest and when old data is upgraded."""

import pyarrow as pa
import pyarrow.compute as pc
from openinference.semconv.trace import SpanAttributes as Key

from collector.model.arrays import map_distinct
from collector.model.fingerprint import error_pattern

PRICE_ATTRIBUTES = (Key.LLM_PROVIDER, Key.EMBEDDING_MODEL_NAME)
HTTP_STATUS_ATTRIBUTES = ("http.response.status_code", "http.status_code")


def price_keys(models: pa.Array, providers: pa.Array, embedding_models: pa.Array) -> pa.Array:
    """Null for a span that names no model."""
    named = pc.coalesce(models, embedding_models)
    return pc.binary_join_element_wise(providers.fill_null(""), named, "|")


def error_patterns(
    codes: pa.Array, messages: pa.Array, exception_messages: pa.Array, *http_statuses: pa.Array
) -> pa.Array:
    """Of each failed span's exception message, else its status message, else its HTTP status.

    OpenTelemetry's HTTP conventions leave the message unset when the status code says it all.
    """
    nothing = pa.nulls(len(codes), pa.string())
    if not pc.any(failed := pc.equal(codes, "ERROR")).as_py():
        return nothing
    http = pc.binary_join_element_wise("HTTP", pc.coalesce(*http_statuses), " ").fill_null("")
    messages = pc.if_else(pc.equal(messages, ""), http, messages)
    has_exception = pc.not_equal(exception_messages, "").fill_null(False)
    chosen = pc.if_else(failed, pc.if_else(has_exception, exception_messages, messages), nothing)
    return map_distinct(chosen, lambda text: text and error_pattern(text))

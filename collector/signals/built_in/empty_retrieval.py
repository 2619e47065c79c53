"""`empty_retrieval`: a retriever found no documents."""

from collector.model.json_text import parsed
from collector.signals.base import BuiltIn, Finding, shortened
from collector.signals.spans import CheckedSpan

_DOCUMENTS = "retrieval.documents"
_LIST_NAMES = (
    "documents",
    "docs",
    "results",
    "nodes",
    "matches",
    "hits",
    "chunks",
    "items",
    "data",
)


def _find(span: CheckedSpan) -> Finding | None:
    query = span.attributes.get("input.value")
    if not _is_empty(span):
        return None
    is_text = isinstance(query, str) and query.strip()
    return Finding(f"No documents for: {shortened(str(query))}" if is_text else "No documents.")


def _is_empty(span: CheckedSpan) -> bool:
    attributes = span.attributes
    if any(key.startswith(f"{_DOCUMENTS}.") for key in attributes):
        return False
    for key in (_DOCUMENTS, f"gen_ai.{_DOCUMENTS}"):
        if key in attributes:
            return not parsed(attributes[key])
    if span.output is None:
        # An empty list leaves no flat attribute. That tells only where lists are recorded at all.
        records_them = any(key.startswith(f"{_DOCUMENTS}.0.") for key in span.project_keys)
        hides_them = attributes.get("input.value") == "__REDACTED__" or span.dropped_attributes
        return records_them and not hides_them
    output = parsed(span.output)
    if isinstance(output, dict):
        output = next((output[name] for name in _LIST_NAMES if name in output), output)
    return output in ([], [[]], {}, "", "null", None)


SIGNAL = BuiltIn("empty_retrieval", "A retriever found nothing.", in_span={"RETRIEVER": _find})

"""What a span says about a model call or a step, in terms that belong to no convention."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct, structs

from collector.model.chat.message import Message
from collector.model.span import Event

Kind = Literal[
    "LLM", "EMBEDDING", "RETRIEVER", "RERANKER", "TOOL", "AGENT", "CHAIN", "GUARDRAIL", "EVALUATOR"
]


class AttributeKeys:
    """What follows from a span's keys alone. Spans from one call site share one of these."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._by_prefix: dict[str, list[tuple[str, str]]] = {}
        self._by_table: dict[int, list[str]] = {}
        self.namespaces = {key.partition(".")[0] for key in keys}
        """The keys' first segments."""

    def under(self, prefix: str) -> list[tuple[str, str]]:
        """The keys that start with the prefix, each with its remainder."""
        if (found := self._by_prefix.get(prefix)) is None:
            found = [(key, key[len(prefix) :]) for key in self._keys if key.startswith(prefix)]
            self._by_prefix[prefix] = found
        return found

    def among(self, table: Collection[str]) -> list[str]:
        """Those keys of a constant table that the span has, in the table's order."""
        if (found := self._by_table.get(id(table))) is None:
            found = self._by_table[id(table)] = [key for key in table if key in self._keys]
        return found


class SentSpan(Struct):
    """A span as it arrived. Any value may be of any type."""

    name: str
    attributes: Mapping[str, Any]
    events: Sequence[Event]
    keys: AttributeKeys

    def under(self, prefix: str) -> dict[str, Any]:
        """The attributes whose keys start with the prefix, by the rest of their keys."""
        found = self.keys.under(prefix)
        return {rest: self.attributes[key] for key, rest in found} if found else {}


class Document(Struct):
    content: str | None
    id: str | None = None
    score: float | None = None
    metadata: str | None = None


class TokenCounts(Struct):
    """Token counts. Prompt tokens include the cached ones, and completion tokens the reasoning."""

    prompt: int | None = None
    completion: int | None = None
    total: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None


class Facts(Struct):
    """What a span says, in terms common to all conventions. None means that it does not say."""

    kind: Kind | None = None
    repeats_call: bool | None = None
    """Another span reports the same model call, so this one gets no model and no tokens."""
    input: Any = None
    """Used when there are no input messages. Text, JSON text or a structured value."""
    output: Any = None
    instructions: list[Message] | None = None
    input_messages: list[Message] | None = None
    output_messages: list[Message] | None = None
    tools: list[Any] | None = None
    parameters: dict[str, Any] | None = None
    request_model: str | None = None
    response_model: str | None = None
    provider: str | None = None
    usage: TokenCounts | None = None
    finish_reason: str | None = None
    session_id: str | None = None
    user_id: str | None = None
    metadata: dict[str, Any] | None = None
    tags: list[str] | None = None
    agent_name: str | None = None
    tool_name: str | None = None
    tool_description: str | None = None
    tool_call_id: str | None = None
    exception_type: str | None = None
    exception_message: str | None = None

    def fill_from(self, other: "Facts") -> None:
        """Take what the other knows and this one does not."""
        # CHAIN says no more than "a step".
        if self.kind == "CHAIN" and other.kind:
            self.kind = other.kind
        if self.output_messages and other.output_messages:
            reply, same = self.output_messages[0], other.output_messages[0]
            reply.content = same.content if reply.content is None else reply.content
            reply.tool_calls = reply.tool_calls or same.tool_calls
        if self.usage and other.usage:
            _fill(self.usage, other.usage)
        if self.metadata and other.metadata:
            self.metadata = other.metadata | self.metadata
        if self.parameters and other.parameters:
            self.parameters = other.parameters | self.parameters
        _fill(self, other)


def _fill(known: Struct, other: Struct) -> None:
    for name, value in zip(other.__struct_fields__, structs.astuple(other), strict=True):
        if value is not None and getattr(known, name) is None:
            setattr(known, name, value)

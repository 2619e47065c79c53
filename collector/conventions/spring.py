"""What Spring AI adds to the GenAI conventions."""

from collector.conventions.facts import Facts, Kind, SentSpan
from collector.model.lenient import as_name, first

_KINDS: dict[str | None, Kind] = {"tool_call": "TOOL", "chat_client": "CHAIN", "advisor": "CHAIN"}


def read(span: SentSpan) -> Facts:
    attributes = span.attributes
    get = attributes.get
    is_search = get("db.operation.name") == "query" and get("spring.ai.kind") == "vector_store"
    return Facts(
        kind="RETRIEVER" if is_search else _KINDS.get(as_name(get("spring.ai.kind"))),
        input=first(attributes, "spring.ai.tool.call.arguments", "db.vector.query.content"),
        output=first(
            attributes, "spring.ai.tool.call.result", "db.vector.query.response.documents"
        ),
        session_id=as_name(get("spring.ai.chat.client.conversation.id")),
        tool_name=as_name(get("spring.ai.tool.definition.name")),
        tool_description=as_name(get("spring.ai.tool.definition.description")),
    )

"""Puts a record that holds a conversation, such as LangGraph's state, in the usual chat shape.

That shape is `{"messages": [...]}` with OpenAI's messages. Any other record is returned as it is.
"""

from typing import Any

from collector.model.chat import bodies
from collector.model.chat.conversation import for_openai, turn_start
from collector.model.chat.message import Message
from collector.model.chat.reading import read_messages
from collector.model.chat.tools import openai_tools
from collector.model.chat.turn import answer_in

Record = dict[str, Any]


def as_chat_input(record: Record, is_request: bool = False) -> Record:
    """The conversation, and the fields beside it. A request to a model keeps only its tools."""
    for name in bodies.CONVERSATION_FIELDS:
        if listed := bodies.listed_messages(record.get(name), ()):
            break
    else:
        return record
    others = {key: value for key, value in record.items() if key != name}
    if isinstance(tools := others.get("tools"), list):
        others["tools"] = openai_tools(tools) or tools
    if is_request and ("model" in record or name != "messages"):
        messages = _plain(for_openai(bodies.request_messages(record)))
        return {"messages": messages} | ({"tools": others["tools"]} if tools else {})
    if not is_request:
        listed = _plain(for_openai(read_messages(listed, "user") or []))
    return {"messages": listed, **others}


def as_chat_output(record: Record) -> Record:
    """The last reply alone: a state also repeats the input, and holds each step on the way."""
    messages = bodies.response_messages(record)
    if not messages:
        return record
    start = turn_start(messages)
    said = messages if start is None else messages[start + 1 :]
    if "messages" in record and not (said and _says_something(said[-1])):
        others = {key: value for key, value in record.items() if key != "messages"}
        return others if answer_in(record) else {}
    if "messages" in record and said[-1].role == "assistant":
        said = said[-1:]
    # Here LangChain's agents put the result that they were asked for.
    result = {key: record[key] for key in ("structured_response",) if key in record}
    return {"messages": _plain(for_openai(said or messages, "call_reply")), **result}


def _says_something(message: Message) -> bool:
    return bool(message.content or message.tool_calls)


def _plain(messages: list[Message]) -> list[Record]:
    return [message.plain() for message in messages]

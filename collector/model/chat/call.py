"""Reads the model call that a span records: its messages, tools, parameters and reply."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from openinference.semconv.trace import SpanAttributes as Key

from collector.model.chat import bodies
from collector.model.chat.conversation import for_openai, turn_start
from collector.model.chat.flat import Record, indexed_lists, read_message
from collector.model.chat.message import Message, ToolCall
from collector.model.chat.tools import Tool, json_schema, openai_tools
from collector.model.json_text import parsed, parsed_object
from collector.model.lenient import as_name, first

_NOT_PARAMETERS = {
    *("model", "model_name", "messages", "tools", "functions"),
    *("stream", "stream_options"),
}


class ModelCall:
    """A span's call to a chat model, in OpenAI's shape, whatever its convention and provider.

    Give it `span.attributes`. Each part is decoded when first asked for, from OpenInference's flat
    attributes, or else from the JSON in `input.value` and `output.value`. An agent's or a chain's
    span is read in the same way. A part that the span does not record is empty or None.
    """

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self._attributes = attributes

    @cached_property
    def messages(self) -> list[Message]:
        """All that the model was given, history included."""
        if listed := self._listed(Key.LLM_INPUT_MESSAGES):
            return for_openai([read_message(record, "user") for record in listed])
        return for_openai(bodies.request_messages(self._request))

    @cached_property
    def current_turn(self) -> list[Message]:
        """The user's last message, and the calls and results since. The history is not decoded."""
        if not (listed := self._listed(Key.LLM_INPUT_MESSAGES)):
            return self.messages[turn_start(self.messages) :]
        turn: list[Message] = []
        for record in reversed(listed):
            turn.append(read_message(record, "user"))
            if turn[-1].role == "user":
                break
        return for_openai(turn[::-1])

    @cached_property
    def instructions(self) -> str:
        """The text of the system messages that open the conversation."""
        listed = self._listed(Key.LLM_INPUT_MESSAGES)
        texts = []
        for message in (read_message(item, "user") for item in listed) if listed else self.messages:
            if not message.instructs:
                break
            texts.append(message.text)
        return "\n\n".join(texts)

    @cached_property
    def reply(self) -> list[Message]:
        """What the model answered: a message for each choice. For an agent, its whole turn."""
        return for_openai(self._recorded_reply, "call_reply")

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the reply makes."""
        return [call for message in self.reply for call in message.tool_calls or ()]

    @cached_property
    def tools(self) -> list[Tool]:
        """The tools that the model was offered."""
        listed = [tool.get("tool.json_schema") for tool in self._lists.get(Key.LLM_TOOLS, ())]
        offered = listed or self._setting("tools") or self._setting("functions")
        return openai_tools(offered) if isinstance(offered, list) else []

    @cached_property
    def finish_reason(self) -> str | None:
        """`stop`, `length`, `tool_calls` or `content_filter`, else the provider's own word."""
        if sent := as_name(self._attributes.get(Key.LLM_FINISH_REASON)):
            return bodies.standard_finish_reason(sent)
        return bodies.finish_reason_in(self._response)

    @cached_property
    def refusal(self) -> str | None:
        """The text of the reply's refusal field. `finish_reason` may tell of a refusal too."""
        marked = self._recorded_reply
        # OpenInference has no attribute for a refusal, so it is only in the response's JSON.
        if '"refusal"' in str(self._attributes.get(Key.OUTPUT_VALUE)):
            marked = [*marked, *self._reply_in_response]
        return next((message.refusal for message in marked if message.refusal), None)

    @cached_property
    def response_format(self) -> Record | None:
        """`{"type": "json_object"}` or `{"type": "json_schema", ...}` if JSON was asked for."""
        setting = self._setting
        asked = parsed(
            setting("response_format")
            or parsed_object(setting("text") or setting("output_config")).get("format")
            or setting("output_format")
            or setting("response_mime_type")
            or setting("responseMimeType")
            or setting("format")
            or self._attributes.get("gen_ai.output.type")
        )
        match asked:
            case {"type": "json_schema", "json_schema": dict()}:
                return dict(asked)
            case {"type": "json_schema" | "json", "schema": dict()}:
                return _schema_format({key: asked[key] for key in asked if key != "type"})
            case {"type": "object"}:  # Ollama takes a bare schema.
                return _schema_format({"schema": asked})
            case {"type": "json_object" | "json_schema" | "json"}:
                return {"type": "json_object"}
            case "json" | "json_object" | "json_schema" | "application/json":
                names = ("response_schema", "responseSchema", "response_json_schema")
                schema = json_schema(next(filter(None, map(setting, names)), None))
                is_schema = isinstance(schema, dict)
                return _schema_format({"schema": schema}) if is_schema else {"type": "json_object"}
        return None

    @property
    def parameters(self) -> Record:
        """Such as `temperature`, as the provider names them. Without model, tools and streaming."""
        return {
            name: value
            for name, value in self._settings.items()
            if value is not None and name not in _NOT_PARAMETERS and not name.startswith("_")
        }

    @property
    def model(self) -> str | None:
        """The one that was asked for, else the one that answered."""
        get = self._attributes.get
        asked = get(Key.LLM_REQUEST_MODEL_NAME) or self._settings.get("model")
        return asked if isinstance(asked, str) else as_name(get(Key.LLM_MODEL_NAME))

    @property
    def variables(self) -> Record:
        """The values that filled the application's prompt template."""
        return parsed_object(self._attributes.get(Key.LLM_PROMPT_TEMPLATE_VARIABLES))

    @cached_property
    def _lists(self) -> dict[str, list[Record]]:
        return indexed_lists(self._attributes)

    def _listed(self, key: str) -> list[Record]:
        """The flat messages, unless the JSON beside them says more.

        On a chain's span, LangChain's instrumentation lists only the first message of the state.
        """
        kind = as_name(self._attributes.get(Key.OPENINFERENCE_SPAN_KIND)) or ""
        if kind.upper() in ("CHAIN", "AGENT"):
            is_input = key == Key.LLM_INPUT_MESSAGES
            body = self._request if is_input else self._response
            if bodies.listed_messages(body, ("messages",)):
                return []
        return self._lists.get(key, [])

    @cached_property
    def _request(self) -> Any:
        return parsed(self._attributes.get(Key.INPUT_VALUE))

    @cached_property
    def _response(self) -> Any:
        return parsed(self._attributes.get(Key.OUTPUT_VALUE))

    @cached_property
    def _recorded_reply(self) -> list[Message]:
        listed = self._listed(Key.LLM_OUTPUT_MESSAGES)
        return [read_message(record, "assistant") for record in listed] or self._reply_in_response

    @cached_property
    def _reply_in_response(self) -> list[Message]:
        messages = bodies.response_messages(self._response)
        start = turn_start(messages)
        return messages if start is None else messages[start + 1 :]

    @cached_property
    def _settings(self) -> Record:
        return parsed_object(self._attributes.get(Key.LLM_INVOCATION_PARAMETERS))

    def _setting(self, name: str) -> Any:
        """A field of the request. Its JSON, which is long, is decoded only as the last resort."""
        settings = self._settings
        if not settings and f'"{name}":' in str(self._attributes.get(Key.INPUT_VALUE)):
            settings = self._request if type(self._request) is dict else {}
        nested = first(settings, "config", "generation_config", "generationConfig")  # Gemini
        return settings.get(name) or (parsed_object(nested).get(name) if nested else None)


def _schema_format(definition: Record) -> Record:
    return {"type": "json_schema", "json_schema": {"name": "response", **definition}}

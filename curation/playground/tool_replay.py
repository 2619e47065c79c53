"""Plays a trajectory example's tools, by answering a model's calls with the recorded results."""

from typing import Any

from collector.model.chat.message import Message
from collector.model.chat.records import as_chat_input
from collector.model.json_text import as_text, parsed
from curation.datasets.model import Example
from curation.evaluators.matching import tool_calls_in
from curation.evaluators.trajectories import ToolStep, canonical_json, is_trajectory
from curation.models.chat import conversation_in

_SPARE_STEPS = 10


def model_input(example: Example) -> dict[str, Any]:
    """An example's input. A trajectory's gains the instructions and tools that its model had."""
    # An older or uploaded example may hold a framework's state, and not plain messages.
    given = example.input | as_chat_input(example.input)
    if not is_trajectory(example.output):
        return given
    metadata = example.metadata
    if not (messages := conversation_in(given)):
        question = next(iter(given.values())) if len(given) == 1 else given
        messages = [Message("user", as_text(question))]
    if metadata.get("instructions") and not any(message.instructs for message in messages):
        messages.insert(0, Message("system", as_text(metadata["instructions"])))
    tools = given.get("tools") or metadata.get("tools")
    return given | {"messages": [message.plain() for message in messages], "tools": tools}


class RecordedTools:
    """Answers a model's tool calls with an example's recorded results.

    No tool is ever run. Each recorded result is given out once while others are left.
    """

    def __init__(self, example: Example) -> None:
        listed = example.metadata.get("tool_results")
        self._recorded = (
            [r for r in listed if isinstance(r, dict)] if isinstance(listed, list) else []
        )
        self._unused = list(self._recorded)
        self.most_steps = len(self._recorded) + _SPARE_STEPS
        """A model that calls tools for longer than this is going round in circles."""

    def results_for(self, reply: Message) -> list[Message]:
        steps = zip(reply.tool_calls or (), tool_calls_in(reply), strict=True)
        return [Message("tool", as_text(self._result(s)), tool_call_id=c.id) for c, s in steps]

    def _result(self, step: ToolStep) -> Any:
        """That of an equal call, and else the tool's next, so that the turn can go on."""
        arguments = canonical_json(step["arguments"])
        unused = [each for each in self._unused if each.get("name") == step["name"]]
        equal = [
            each
            for each in (*unused, *self._recorded)
            if each.get("name") == step["name"]
            and canonical_json(parsed(each.get("arguments") or {})) == arguments
        ]
        if not (found := next(iter([*equal, *unused]), None)):
            return {"error": "No result was recorded for this call."}
        self._unused = [each for each in self._unused if each is not found]
        return found.get("result") if found.get("result") is not None else found.get("error", "")

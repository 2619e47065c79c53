"""Prepares an example for review: the turn that is judged, and the form that corrects it."""

from dataclasses import dataclass
from typing import Any

from collector.model.chat.conversation import turn_start
from collector.model.chat.records import as_chat_input, as_chat_output
from collector.model.chat.turn import answer_in
from curation.datasets.chat import is_trajectory, prompt_of, reply_of
from curation.datasets.content import is_blank
from curation.datasets.examples import Examples, ExampleSelection
from curation.datasets.model import OBSERVED_OUTPUT, REVIEWED, Example, Version
from spanmill.web.payloads import messages_in

Record = dict[str, Any]

_MOST_FIELDS = 8


@dataclass(frozen=True)
class JudgedTurn:
    earlier: list[Record]
    """The messages before the user's last one."""
    current: list[Record]
    """That message, and the steps since. Empty if the input is no conversation."""
    other_fields: Record
    observed: Any
    expected: Any


@dataclass(frozen=True)
class CorrectionForm:
    output: Record
    """What the correction starts from."""
    fields: dict[str, list[str | int]]
    """By label, the path of each text in it that gets a box of its own."""
    shows_json: bool = False
    """It has tool calls, which are edited as JSON."""


def judged_turn(example: Example) -> JudgedTurn:
    input, metadata = as_chat_input(example.input), example.metadata
    messages = prompt_of(input)
    start, plain = turn_start(messages) or 0, [message.plain() for message in messages]
    return JudgedTurn(
        plain[:start],
        plain[start:],
        {name: value for name, value in input.items() if name != "messages" or not messages},
        readable_output(metadata.get(OBSERVED_OUTPUT), metadata),
        readable_output(example.output, metadata),
    )


def readable_output(output: Any, metadata: Record) -> Any:
    """A trajectory or a framework's state as messages. Anything else stays as it is."""
    if not isinstance(output, dict) or messages_in(output):
        return output
    if is_trajectory(output):
        steps = [message.plain() for message in reply_of(output, metadata)]
        return {"messages": steps} if steps else {}
    return as_chat_output(output)


def correction_for(examples: Examples, version: Version, example: Example) -> CorrectionForm:
    output = example.metadata.get(OBSERVED_OUTPUT) if is_blank(example.output) else example.output
    if isinstance(output, dict) and not messages_in(output):
        output = as_chat_output(output)
    if is_blank(output):
        output = _blank_output(examples, version, example)
    elif not isinstance(output, dict):
        output = {"output": output}
    if is_trajectory(output):
        return CorrectionForm(
            output | {"answer": output.get("answer") or ""}, {"Answer": ["answer"]}, True
        )
    if messages := messages_in(output):
        reply = messages[-1]
        reply["content"] = reply.get("content") or ""
        path: list[str | int] = ["messages", len(messages) - 1, "content"]
        fields = {"Reply": path} if isinstance(reply["content"], str) else {}
        return CorrectionForm(output, fields, bool(reply.get("tool_calls")) or not fields)
    answer = answer_in(output)
    texts = [name for name, value in output.items() if isinstance(value, str)]
    texts.sort(key=lambda name: output[name] != answer)
    return CorrectionForm(output, {name: [name] for name in texts[:_MOST_FIELDS]}, not texts)


def _blank_output(examples: Examples, version: Version, example: Example) -> Record:
    """For a span that gave nothing: the shape that the dataset's other outputs have."""
    if example.metadata.get("unit") == "trajectory":
        return {"tool_calls": [], "answer": ""}
    if prompt_of(example.input):
        return {"messages": [{"role": "assistant", "content": ""}]}
    for other in examples.page(version, ExampleSelection([REVIEWED]), limit=10):
        if other.output and not messages_in(other.output):
            return dict.fromkeys(other.output, "")
    return {"output": ""}

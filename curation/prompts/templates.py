"""Filling in a prompt's variables, by the rules that the Phoenix client's `format` follows."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from collector.errors import InvalidInputError, TooLargeError
from collector.model.chat.message import Message
from collector.model.json_text import as_text
from curation.contract.prompts import TemplateFormat
from curation.models.chat import Chat

MAX_FILLED_CHARACTERS = 20_000_000
TURN_VARIABLES_ON = "Set its template format to MUSTACHE, under Variables in the playground."

_MUSTACHE = re.compile(r"(?<!\\)\{\{\s*(\w+)\s*\}\}")
_ADVICE = "Write a variable as {name}, and a plain brace twice."


class MissingVariableError(InvalidInputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is no value for the variable {name!r}.")
        self.name = name


def variables_in(messages: Iterable[Message], style: TemplateFormat) -> list[str]:
    """In order of first use."""
    texts = (text for message in messages for text in _templates(message))
    return list(dict.fromkeys(name for text in texts for _, name in _pieces(text, style) if name))


def variables_turned_off(chat: Chat) -> list[str]:
    """The names that are written as variables in a chat that has no template format."""
    return variables_in(chat.messages, "MUSTACHE") if chat.template_format == "NONE" else []


def fill(
    messages: list[Message], style: TemplateFormat, values: Mapping[str, Any]
) -> list[Message]:
    """Values go in once, as text: braces inside a value are never read as a variable."""
    names = variables_in(messages, style)
    for name in names:
        # `str.format` would let a template read attributes, and pad text to any size.
        if re.search(r"[.\[!:]", name):
            raise InvalidInputError(f"The playground cannot fill {{{name[:40]}}}. {_ADVICE}")
        if name not in values:
            raise MissingVariableError(name)
    texts = {name: as_text(values[name]) for name in names} | {"": ""}
    size = 0

    def filled(template: str) -> str:
        nonlocal size
        pieces = [text for fixed, name in _pieces(template, style) for text in (fixed, texts[name])]
        size += sum(map(len, pieces))
        if size > MAX_FILLED_CHARACTERS:
            raise TooLargeError(f"The filled prompt passes {MAX_FILLED_CHARACTERS:,} characters.")
        return "".join(pieces)

    def content(message: Message) -> Any:
        if not _templates(message):
            return message.content
        if isinstance(message.content, str):
            return filled(message.content)
        return [
            p | {"text": filled(p["text"])} if p["type"] == "text" else p for p in message.parts
        ]

    return [replace(message, content=content(message)) for message in messages]


def _templates(message: Message) -> list[str]:
    """Tool results are data, and often JSON."""
    return [] if message.role == "tool" else message.texts


def _pieces(text: str, style: TemplateFormat) -> Iterator[tuple[str, str]]:
    """Pairs of fixed text and the variable after it, if any."""
    if style == "F_STRING":
        yield from _f_string_pieces(text)
    else:
        split = _MUSTACHE.split(text) if style == "MUSTACHE" else [text]
        yield from zip(split[::2], [*split[1::2], ""], strict=True)


def _f_string_pieces(text: str) -> Iterator[tuple[str, str]]:
    try:
        for fixed, name, specification, conversion in string.Formatter().parse(text):
            if name == "":
                raise ValueError("{} has no name")
            suffixes = (conversion and f"!{conversion}", specification and f":{specification}")
            yield fixed, "".join(filter(None, (name, *suffixes)))
    except ValueError as error:
        raise InvalidInputError(f"The f-string template is malformed: {error}. {_ADVICE}") from None

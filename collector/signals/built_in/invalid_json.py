"""`invalid_json`: JSON was asked for, and the reply is something else."""

import re
from functools import lru_cache
from itertools import islice
from typing import Literal

from collector.model.json_text import read_json
from collector.signals.base import BuiltIn, Finding, any_of, shortened, without_thoughts
from collector.signals.built_in.refusal import refusal_in_call
from collector.signals.built_in.truncated import is_cut_off
from collector.signals.schemas import misfit
from collector.signals.spans import CheckedSpan

Demand = Literal["json", "bare json"]
"""The first allows a Markdown fence around it, which common parsers take off."""

_REPLY = r"(?:respon[ds]e?|repl(?:y|ies)|answer|output|return|result|format)s?"
_ADJECTIVES = (
    r"(?:(?:an?|the|only|just|one|single|valid|raw|pure|plain|strict|strictly|exactly|exclusively"
    r"|following|this|well-formed|structured|formatted|compact|parsable|parseable)\s+)*"
)
_ASKS = re.compile(
    r"\b"
    + any_of(
        rf"{_REPLY}\b(?:\W+\w+){{0,7}}?\W+(?:in|as|with|using|be|is|are) {_ADJECTIVES}json\b"
        r"(?! (?:data |document |object )?(?:below|above|provided|given)|"
        r" (?:context|input|file|payload))",
        r"(?:extract|convert|turn|put|parse|give|list|express|present|provide|summari[sz]e)\b"
        rf".{{0,60}} (?:into|to|as|in) {_ADJECTIVES}json\b",
        rf"{_REPLY} in .{{0,30}}format \(json",
        r"(?:return|output|produce|generate|emit|give me|send back|provide|respond|reply|answer) "
        rf"{_ADJECTIVES}json\b",
        rf"{_REPLY} (?:must|should|has to) (?:conform to|follow|match|adhere to) {_ADJECTIVES}json",
        r"json(?: output| format)? (?:is )?required|^in json,",
        rf"use {_ADJECTIVES}json(?: format)? (?:for|in) (?:every|all|each|your)(?: your)? {_REPLY}",
        rf"(?:output|response|reply|answer|format)\s*:\s*{_ADJECTIVES}json\b",
        rf"json[ -](?:output )?only\b|(?:only|nothing (?:but|except)) {_ADJECTIVES}json\b",
    )
)
_NOTHING_ELSE = re.compile(
    r"(?:text|anything|nothing) (?:outside|other than|except) (?:\w+ ){0,3}json"
)
# Before the demand in its sentence, these deny it, limit it, or make it about something else.
_NOT_A_DEMAND = re.compile(
    r"\b(?:not|never|no|avoid|without|if|when|whenever|unless|may|can|could|might|how|why|here"
    r"|tools?|functions?|apis?|endpoints?|servers?|methods?|code|scripts?|programs?|save|store"
    r"|that|which|it|they|i|we|my)\b|n't\b"
)
_NEW_CLAUSE = re.compile(r";|, (?:just|only|instead)\b")
_LIMITED_AFTER = re.compile(
    r"(?: \w+){0,2},? (?:if|when|whenever|unless|or (?:in )?(?:plain|text|markdown))\b"
)
_POLITE = re.compile(
    r"\b(?:make sure|ensure|be sure|important|you are an? [\w ]{1,30}) that\b"
    r"|\b(?:i|we) (?:want|need|expect|would like)\b|^\W*(?:can|could) you\b"
)
_BARE = re.compile(r"\b(?:no|without|not|never|don't)\b[^.\n]{0,40}(?:markdown|fence|code ?block)")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")
_FENCED = re.compile(r"```\w*+\s*+(.*?)```", re.DOTALL)
_NEARBY = 200
_MOST_MENTIONS = 20


def _find(span: CheckedSpan) -> Finding | None:
    text = span.final_text
    if not text or not text.strip() or text == "__REDACTED__":
        return None
    asked_format = span.call.response_format
    demand = "bare json" if asked_format else _demand_of(span)
    if not demand or is_cut_off(span) or refusal_in_call(span):
        return None
    turn = span.call.current_turn
    # Anthropic's API continues a reply that the caller began.
    begun = turn[-1].text if turn and turn[-1].role == "assistant" else ""
    written = without_thoughts(text)
    fenced = _FENCED.fullmatch(written) if demand == "json" else None
    for candidate in (fenced[1] if fenced else written, begun + text):
        try:
            value = read_json(candidate)
        except ValueError:
            continue
        schema = (asked_format or {}).get("json_schema", {}).get("schema")
        if found := misfit(value, schema):
            evidence = f"The reply does not fit its schema: {shortened(found.message)}"
            return Finding(evidence, found.rule)
        return None
    return Finding(f"JSON was asked for, and the reply is: {shortened(text)}", "not JSON")


def _demand_of(span: CheckedSpan) -> Demand | None:
    if demand := _demand_in(span.call.instructions):
        return demand
    turn = span.call.current_turn
    return _demand_in(turn[0].text) if turn and turn[0].role == "user" else None


@lru_cache(maxsize=64)
def _demand_in(instructions: str) -> Demand | None:
    text = instructions.lower().replace("’", "'")
    for word in islice(re.finditer(r"json\b", text), _MOST_MENTIONS):
        before = _SENTENCE_END.split(text[max(0, word.start() - _NEARBY) : word.start()])[-1]
        after = _SENTENCE_END.split(text[word.start() : word.end() + _NEARBY])[0]
        if _asks_for_json(_POLITE.sub("", before + after)):
            return "bare json" if _BARE.search(text) else "json"
    return None


def _asks_for_json(sentence: str) -> bool:
    if _NOTHING_ELSE.search(sentence):
        return True
    return (asks := _ASKS.search(sentence)) is not None and not (
        _NOT_A_DEMAND.search(_NEW_CLAUSE.split(sentence[: asks.start()])[-1])
        or _LIMITED_AFTER.match(sentence, asks.end())
        or re.search(r"\b(?:not|never|returned|from the)\b|n't\b", asks[0])
    )


SIGNAL = BuiltIn(
    "invalid_json",
    "The response format, or instructions in English, asked for JSON that the reply is not.",
    in_span={"LLM": _find},
)

"""Lays out the add-to-dataset dialog, whose controls are made from the contract's fields."""

from typing import Literal, NamedTuple

from collector.contract.options import Option, options_in
from curation.contract.promotions import PromotionOptions, RuleOptions

# The page says which spans, and the template asks for a rule's rate in percent.
_NOT_ASKED = ("project", "where", "span_ids", "examine", "preview", "rate")
_SECTIONS = {
    "main": ("cap", "backfill", "sample", "cover", "unit", "root", "dedupe", "redact"),
    "mapping": ("input", "output", "metadata", "splits"),
}
"""Every other option goes in the section `more`."""


class Control(NamedTuple):
    option: Option
    mode: Literal["once", "rule"] | None
    """Set if only a promotion or only a rule has the option."""


def promotion_controls(section: str) -> list[Control]:
    once, rule = (
        {option.name: option for option in options_in(request, _NOT_ASKED)}
        for request in (PromotionOptions, RuleOptions)
    )
    options, placed = once | rule, {name for names in _SECTIONS.values() for name in names}
    names = _SECTIONS.get(section) or [name for name in options if name not in placed]
    return [
        Control(options[name], "once" if name not in rule else "rule" if name not in once else None)
        for name in names
        if name in options
    ]

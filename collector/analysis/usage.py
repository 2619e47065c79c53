"""Tokens and cost, summed over spans."""

from dataclasses import dataclass
from typing import Any

from collector.query.language.parse import expr
from collector.query.language.tree import Node


@dataclass(frozen=True)
class Usage:
    """What the model calls among some spans used. A call that a wrapper repeats counts once."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cost: float | None
    """In US dollars, of the calls whose price is known. None when there is no such call."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.total_tokens + other.total_tokens,
            sum(costs) if costs else None,
        )


NO_USAGE = Usage(0, 0, 0, None)


def usage_columns() -> dict[str, Node]:
    """The aggregates that `take_usage` reads."""
    return {name: expr(f"sum(counted_{name})") for name in Usage.__dataclass_fields__}


def take_usage(row: dict[str, Any]) -> Usage:
    """Remove the `usage_columns` from a row of results."""
    *tokens, cost = (row.pop(name) for name in Usage.__dataclass_fields__)
    prompt, completion, total = (int(count or 0) for count in tokens)
    return Usage(prompt, completion, total, cost)

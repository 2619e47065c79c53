"""Tokens and cost, summed over spans."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from collector.contract.reports import TokenUsage
from collector.query.language.parse import expr
from collector.query.language.tree import Node

UNPRICED_CALLS = "count(counted_total_tokens > 0 and counted_cost is None)"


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


def usage_of(row: Mapping[str, Any]) -> TokenUsage:
    """Reads the `usage_columns` in a row of results."""
    return {
        "token_count_prompt": row.get("prompt_tokens") or 0,
        "token_count_completion": row.get("completion_tokens") or 0,
        "token_count_total": row.get("total_tokens") or 0,
        "cost": row.get("cost"),
    }


def total_usage(parts: Iterable[TokenUsage]) -> TokenUsage:
    parts = list(parts)
    costs = [part["cost"] for part in parts if part["cost"] is not None]
    return {
        "token_count_prompt": sum(part["token_count_prompt"] for part in parts),
        "token_count_completion": sum(part["token_count_completion"] for part in parts),
        "token_count_total": sum(part["token_count_total"] for part in parts),
        "cost": sum(costs) if costs else None,
    }


def take_usage(row: dict[str, Any]) -> Usage:
    """Remove the `usage_columns` from a row of results."""
    *tokens, cost = (row.pop(name) for name in Usage.__dataclass_fields__)
    prompt, completion, total = (int(count or 0) for count in tokens)
    return Usage(prompt, completion, total, cost)

"""Tokens and cost, summed over spans."""

from collections.abc import Iterable, Mapping
from typing import Any

from collector.contract.reports import TokenUsage
from collector.query.language.parse import expr
from collector.query.language.tree import Node

UNPRICED_CALLS = "count(counted_total_tokens > 0 and counted_cost is None)"


USAGE_FIELDS = ("prompt_tokens", "completion_tokens", "total_tokens", "cost")


def usage_columns() -> dict[str, Node]:
    """The aggregates that `usage_of` reads."""
    return {name: expr(f"sum(counted_{name})") for name in USAGE_FIELDS}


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

"""`Client.promotions`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from spanmill.client.connection import Connection


class RecipeOptions(TypedDict, total=False):
    """What promotions and rules share. `input`, `output` and `metadata` map keys to paths."""

    project: str
    where: str
    root: bool
    input: Mapping[str, str]
    output: Mapping[str, str]
    metadata: Mapping[str, str]
    dedupe: bool
    splits: Mapping[str, float]
    redact: Literal["secrets", "pii", "none"] | None
    patterns: Mapping[str, str]
    review: Literal["auto", "all", "none"]
    seed: int


class PromotionOptions(RecipeOptions, total=False):
    span_ids: Sequence[str] | None
    sample: int | None
    sample_by: str | None
    description: str | None
    examine: int | None
    preview: int


class PromotionResult(TypedDict):
    """`matched` is the sum of the counts from `added` to `unexamined`."""

    dataset: str
    dataset_id: str | None
    version_id: str | None
    version_number: int | None
    example_count: int
    dry_run: bool
    matched: int
    added: int
    already_present: int
    duplicate: int
    removed: int
    empty: int
    no_root: int
    sampled_out: int
    unexamined: int
    needs_review: int
    masked: int
    masked_by_kind: dict[str, int]
    truncated: int
    truncated_span_ids: list[str]
    warnings: list[str]
    examples: list[dict[str, Any]]


class Promotions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(self, dataset: str, **options: Unpack[PromotionOptions]) -> PromotionResult:
        """Turn the matching spans into examples, as one version of the dataset."""
        return self._send({"dataset": dataset, **options})

    def preview(self, dataset: str, **options: Unpack[PromotionOptions]) -> PromotionResult:
        """What `run` would do. It changes nothing."""
        return self._send({"dataset": dataset, "dry_run": True, **options})

    def _send(self, body: dict[str, Any]) -> PromotionResult:
        result: PromotionResult = self._connection.data("POST", "/v1/promotions", body)
        return result

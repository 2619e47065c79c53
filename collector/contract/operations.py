"""The server's status, erasure and compaction."""

from typing import Literal, NotRequired, Self

from pydantic import StrictBool, model_validator
from typing_extensions import TypedDict

from collector.contract.base import Expression, Name, Request


class IngestProblem(TypedDict):
    """Spans or requests that were turned away for one reason."""

    unit: Literal["span", "log record", "request"]
    reason: str
    count: int
    explanation: str
    """Of the latest case."""
    last_seen: str


class ServerStatus(TypedDict):
    """Counts are since the server started."""

    version: str
    role: Literal["all", "collector"]
    trouble: str | None
    """Why spans cannot be stored just now."""
    warnings: list[str]
    """What needs a person's attention, such as data that a damaged file lost."""
    disk_used_bytes: int | None
    """Of the data folder, which a collector node lacks."""
    disk_free_bytes: int | None
    waiting_bytes: int
    accepted_spans: int
    accepted_log_records: int
    discarded_log_records: int
    """Those that named no span."""
    discarded_metric_requests: int
    problems: list[IngestProblem]
    rule_lag_seconds: dict[str, float]
    follower_lag_seconds: dict[str, float]
    """How far each of the others that follow new spans is behind: `signals`, judges, alerts."""


class NewErasure(Request):
    """Names either traces, by `project` and `where`, or one `example`."""

    project: Name | None = None
    where: Expression | None = None
    example: Name | None = None
    dataset: Name | None = None
    """The example's dataset. It is needed when several datasets use the example's id."""
    confirm: StrictBool = False
    """Without it, the reply only counts what would go."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        given = {name for name, value in self if value is not None} - {"confirm"}
        if given not in ({"project", "where"}, {"example"}, {"example", "dataset"}):
            raise ValueError("Give a project and a filter, or else an example's id.")
        return self


class ErasureCounts(TypedDict):
    traces: int
    spans: int
    annotations: int
    examples: int
    runs: int
    evaluations: int
    log_records: NotRequired[int]
    """That were still waiting for their span, if any were."""


class ErasureResult(TypedDict):
    id: int | None
    """Of the record. None for a preview, and when nothing matched."""
    matched_traces: int
    """The stored traces that the filter matched. `counts` adds those derived from them."""
    counts: ErasureCounts
    spans_by_project: dict[str, int]
    examples_by_dataset: dict[str, int]
    warnings: list[str]


class ErasureRecord(TypedDict):
    id: int
    project: str
    """Empty for the erasure of one example."""
    created_at: str
    compacted_at: str | None
    counts: ErasureCounts
    finished: bool


class Compaction(TypedDict):
    bytes_before: int
    bytes_after: int

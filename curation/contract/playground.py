"""The playground: replaying one call, and running a prompt over a dataset."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Request
from curation.contract.experiments import Experiment, ScoreSummary
from curation.contract.prompts import ChatFields, TemplateFormat

ProviderApi = Literal["openai", "anthropic"]
EvaluatorKind = Literal["exact_match", "contains", "regex", "json_equal", "trajectory", "judge"]
RunState = Literal["running", "completed", "cancelled", "failed", "unfinished"]


class ChatEdits(Request):
    """Each field that is given replaces that of the prompt or span."""

    chat: ChatFields | None = Field(default=None, description="Replaces all of it at once.")
    provider: str | None = None
    model: str | None = None
    messages: Sequence[Mapping[str, Any]] | None = None
    tools: list[dict[str, Any]] | None = None
    template_format: TemplateFormat | None = None
    parameters: Mapping[str, Any] = Field(default={}, description="Merged in. Null removes one.")


class ReplayRequest(ChatEdits):
    span_id: str | None = Field(default=None, kw_only=False)
    project: str | None = None
    prompt: str | None = None
    variables: Mapping[str, Any] | None = None


class Evaluator(Request):
    kind: EvaluatorKind
    name: str | None = Field(default=None, min_length=1, max_length=200)
    value: str | None = Field(
        default=None,
        min_length=1,
        description="In place of the expected output: text, a pattern, JSON or a judge's criteria.",
    )
    field: str | None = Field(
        default=None, description="The part of the expected output to use, such as `answer.city`."
    )
    ignore_case: bool = False
    ignore_order: bool = Field(default=False, description="Of a trajectory's calls.")
    ignore_arguments: bool = Field(default=False, description="Of a trajectory's calls.")
    provider: str | None = Field(default=None, description="The judge's. By default the run's.")
    model: str | None = Field(default=None, description="The judge's. By default the run's.")


class DatasetRunRequest(ChatEdits):
    dataset: str = Field(kw_only=False)
    prompt: str | None = Field(default=None, kw_only=False)
    version: str | None = None
    name: str | None = None
    description: str | None = None
    metadata: Mapping[str, Any] = {}
    splits: Sequence[str] = ()
    repetitions: int = 1
    concurrency: int = Field(default=4, ge=1, le=32)
    variables: dict[str, str] = Field(
        default={}, description="From a variable to the input field that fills it."
    )
    evaluators: Sequence[Evaluator] = Field(default=(), max_length=20)


class ProviderInfo(TypedDict):
    """All that a request may learn about a provider."""

    name: str
    api: ProviderApi
    models: list[str]
    problem: str | None
    """Why it cannot be called, and what to do."""


class SpanChat(TypedDict):
    """An LLM span's call, ready to edit and send again."""

    project: str
    trace_id: str
    span_id: str
    chat: ChatFields
    reply: list[dict[str, Any]]
    """The messages that the model answered with."""
    variables: dict[str, Any]
    """The values of the application's prompt template, if the span records them."""
    notes: list[str]
    """How sending it again would differ from the original call."""


class CallTokens(TypedDict):
    """`prompt` includes the cached ones. None where the provider did not say."""

    prompt: int | None
    completion: int | None
    cache_read: int | None
    cache_write: int | None


class ReplayEvent(TypedDict, total=False):
    """`start`, any number of pieces, then `done` or `error`. `retry` voids the pieces so far."""

    type: Literal["start", "text", "thinking", "tool_call", "retry", "done", "error"]
    text: str
    index: int
    name: str
    arguments: str
    provider: str
    model: str
    notes: list[str]
    project: str
    trace_id: str
    span_id: str
    message: dict[str, Any]
    finish_reason: str | None
    error: str | None
    tokens: CallTokens
    latency_ms: float


class RunStatus(TypedDict):
    state: RunState
    error: str | None
    """Why a run is failed or unfinished."""
    notes: list[str]
    scores: dict[str, ScoreSummary] | None
    first_failure: str | None
    """This and the scores are None while it runs."""


class DatasetRun(Experiment, RunStatus):
    pass

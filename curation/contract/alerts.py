"""Alerts, and the messages that they send."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from collector.contract.base import Expression, Name, Request
from collector.contract.options import Shown

Trigger = Literal["new-failure", "rising-failure", "count", "rate"]
MessageFormat = Literal["json", "slack"]


def _checked_address(address: str) -> str:
    """No message repeats the address, since it is a secret."""
    try:
        parts = urlsplit(address := address.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not address.isprintable() or " " in address:
        raise ValueError("Give an address that starts with https:// or http://.")
    return address


WebhookAddress = Annotated[
    str, StringConstraints(max_length=2000), AfterValidator(_checked_address)
]


class AlertDefinition(Request):
    name: Annotated[str, Field(pattern=r"^\w[\w .-]{0,99}$")]
    project: Annotated[Name, Shown(flags="-p --project")] = Field(
        "default", description="The project to watch."
    )
    on: Trigger = Field("new-failure", description="What sets it off.")
    where: Annotated[Expression, Shown(flags="-w --where", form="FILTER")] = Field(
        "", description="Only spans that match."
    )
    above: float | None = Field(
        None,
        ge=0,
        allow_inf_nan=False,
        description="The threshold: spans for `count`, a share of traces such as 0.05 for `rate`.",
    )
    window_minutes: float = Field(
        15, gt=0, le=10_080, description="How far back a count or rate looks."
    )
    among: Annotated[Expression, Shown(form="FILTER")] = Field(
        "", description="A rate is of the traces with such a span."
    )
    min_traces: int = Field(10, ge=1, le=10**9, description="A rate needs this many traces.")

    @model_validator(mode="after")
    def _suits_its_trigger(self) -> Self:
        if (self.above is None) == (self.on in ("count", "rate")):
            raise ValueError("`above` is needed for `count` and `rate`, and only for those.")
        if self.on == "rate" and (self.above or 0) >= 1:
            raise ValueError("A rate is below 1 (100%). For 5%, `above` is 0.05.")
        if self.on == "rate" and not self.where.strip():
            raise ValueError("A rate needs a filter for the spans to count.")
        if self.on != "rate" and self.among.strip():
            raise ValueError("`among` is only for `rate`.")
        return self


class Webhook(Request):
    webhook: Annotated[WebhookAddress, Shown(form="URL")] = Field(
        description="Where messages go. It cannot be read again."
    )
    format: MessageFormat | None = Field(
        None, description="By default `slack` for a Slack address, and else `json`."
    )


class NewAlert(Webhook, AlertDefinition):
    pass


class AlertInfo(TypedDict):
    name: str
    project: str
    on: Trigger
    where: str
    above: float | None
    window_minutes: float
    among: str
    min_traces: int
    condition: str
    """What sets it off, in words."""
    format: MessageFormat
    status: Literal["active", "paused", "failing"]
    error: str | None
    """Why it cannot check its project, or why its latest message has not arrived."""
    warnings: list[str]
    lag_seconds: float
    """How far its checks are behind the data."""
    from_config: bool
    created_at: str
    last_fired_at: str | None


class CreatedAlert(AlertInfo):
    signing_secret: str


class SigningSecret(TypedDict):
    signing_secret: str
    """What a receiver checks each message's signature with."""


class Incident(TypedDict):
    """One thing that went wrong. The parts of a failure group are None for a count or rate."""

    summary: str
    url: str
    """A trace that shows the failure, or the spans that were counted."""
    started_at: str
    value: float
    """When it began: the failures of a new group, the growth of a rising one, a count or a rate."""
    group_id: str | None
    signal: str | None
    span_name: str | None
    exception_type: str | None
    error_pattern: str | None


class AlertEvent(TypedDict):
    """The `data` of a webhook's body."""

    alert: str
    project: str
    on: Trigger
    title: str
    url: str
    incidents: list[Incident]
    """The first few."""
    incident_count: int


class AlertMessage(AlertEvent):
    id: str
    """Its `webhook-id`, which every attempt repeats."""
    is_test: bool
    created_at: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_attempt_at: str | None
    next_attempt_at: str | None
    error: str | None
    """Why the latest attempt failed."""

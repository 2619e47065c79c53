"""OpenTelemetry's `error.type`, which many libraries set in place of an exception event."""

from collector.conventions.facts import Facts, Sent
from collector.conventions.lenient import as_name


def read(span: Sent) -> Facts | None:
    error = as_name(span.attributes.get("error.type"))
    if error is None or any(event.name == "exception" for event in span.events):
        return None
    return Facts(
        # Some Python libraries send the class's repr.
        exception_type=error.removeprefix("<class '").removesuffix("'>"),
        exception_message=as_name(span.attributes.get("error.message")),
    )

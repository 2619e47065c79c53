"""Adds the attributes that a failed span often lacks, whatever its convention."""

from collector.conventions.facts import Facts, SentSpan
from collector.model.lenient import as_name, as_object


def read(span: SentSpan) -> Facts | None:
    """OpenTelemetry's `error.type`, which many libraries set in place of an exception event."""
    error = as_name(span.attributes.get("error.type"))
    if error is None or any(event.name == "exception" for event in span.events):
        return None
    return Facts(
        # Some Python libraries send the class's repr.
        exception_type=error.removeprefix("<class '").removesuffix("'>"),
        exception_message=as_name(span.attributes.get("error.message")),
    )


def read_requested_model(span: SentSpan) -> Facts | None:
    """OpenInference takes the model's name from the response, which a failed call does not get."""
    parameters = as_object(span.attributes.get("llm.invocation_parameters"))
    model = as_name(parameters.get("model"))
    return Facts(request_model=model) if model else None

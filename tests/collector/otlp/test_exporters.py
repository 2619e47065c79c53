"""The real OpenTelemetry SDK and `phoenix.otel`, read back through the Phoenix client."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from phoenix.otel import register

from tests.support.otlp import request, span

EXPORTERS = {
    "http": lambda server: over_http.OTLPSpanExporter(f"{server.url}/v1/traces"),
    "gzip": lambda server: over_http.OTLPSpanExporter(
        f"{server.otlp_url}/v1/traces", compression=Compression.Gzip
    ),
    "grpc": lambda server: over_grpc.OTLPSpanExporter(server.grpc, insecure=True),
}
VALUES = {"a.text": "żółw 🐢", "a.whole": 7, "a.part": 2.5, "a.flag": True, "a.list": ["x", "y"]}


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_a_failed_tool_call_comes_back(server, phoenix, project, exporter):
    provider = TracerProvider(resource=Resource({"openinference.project.name": project}))
    provider.add_span_processor(BatchSpanProcessor(EXPORTERS[exporter](server)))
    tracer = provider.get_tracer("parcels")
    attributes = {"openinference.span.kind": "TOOL", **VALUES}
    with (
        tracer.start_as_current_span("reroute") as root,
        pytest.raises(TimeoutError),
        tracer.start_as_current_span("depot", attributes=attributes),
    ):
        raise TimeoutError("no reply")
    provider.shutdown()

    [depot] = phoenix.spans.get_spans(project_identifier=project, name="depot")
    assert depot["context"]["trace_id"] == f"{root.context.trace_id:032x}"
    assert depot["parent_id"] == f"{root.context.span_id:016x}"
    assert (depot["span_kind"], depot["status_code"]) == ("TOOL", "ERROR")
    assert depot["status_message"] == "TimeoutError: no reply"
    assert repr(depot["attributes"]) == repr(VALUES)
    [event] = depot["events"]
    assert (event["name"], event["attributes"]["exception.type"]) == ("exception", "TimeoutError")


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_phoenix_register_names_the_project(server, phoenix, project, protocol):
    provider = register(
        endpoint=f"http://{server.grpc}" if protocol == "grpc" else f"{server.url}/v1/traces",
        protocol=protocol,
        project_name=project,
        set_global_tracer_provider=False,
        verbose=False,
    )
    provider.get_tracer("parcels").start_span("hello").end()
    provider.shutdown()
    [stored] = phoenix.spans.get_spans(project_identifier=project)
    assert (stored["name"], stored["span_kind"]) == ("hello", "UNKNOWN")


def test_an_unnamed_project_is_default(server, phoenix, project):
    server.send(request(None, span(project)))
    assert len(phoenix.spans.get_spans(project_identifier="default", name=project)) == 1


def test_simultaneous_spans_of_a_new_trace_all_land(server, phoenix, project):
    root = span()
    children = [span(attributes={"llm.token_count.prompt": 1}, parent=root) for _ in range(16)]
    with ThreadPoolExecutor(16) as senders:
        list(senders.map(server.send, [request(project, each) for each in children * 2]))
    assert len(phoenix.spans.get_spans(project_identifier=project)) == 16

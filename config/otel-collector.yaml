# An OpenTelemetry Collector that forwards traces and logs to Spanmill.
#
#   otelcol --config config/otel-collector.yaml
#
# Apps send to the Collector's ports below. They differ from the usual 4317 and 4318, which
# Spanmill has when both run on one machine.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:14317
        max_recv_msg_size_mib: 64
      http:
        endpoint: 127.0.0.1:14318
        max_request_body_size: 67108864

processors:
  # LLM spans are large. This keeps a batch of 100 KB spans under Spanmill's 64 MiB limit.
  batch:
    send_batch_size: 512
    send_batch_max_size: 512

exporters:
  otlp_http/spanmill:
    endpoint: ${env:SPANMILL_URL:-http://127.0.0.1:6006}
    headers:
      # Needed only where the server requires keys. The `ingest` scope is enough.
      authorization: Bearer ${env:SPANMILL_API_KEY:-none}
      # Without this, the project is each resource's `openinference.project.name`.
      # x-project-name: my-app
    retry_on_failure:
      max_elapsed_time: 30m

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/spanmill]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/spanmill]

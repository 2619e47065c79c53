"""OTLP receivers, and the decoding of requests into span batches."""

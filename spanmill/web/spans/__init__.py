"""The pages that read spans: Start, Failures, Spans, Trace and Conversations."""

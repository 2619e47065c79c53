"""What was turned away is counted and explained."""

import json
import logging

from prometheus_client.parser import text_string_to_metric_families

from spanmill.server.operations.logs import JsonOrText
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.transports import Grpc


def test_status_and_metrics_explain_rejections(start_server):
    server = start_server(config="limits.request_mib = 1")
    server.send(request("p", span(), span(), span(span_id=b"short")))
    Grpc().send(server, request("p", span("x" * 2**20)))
    assert len(listed_spans(server, "p")) == 2

    shown = server.cli("status").stdout
    assert "Accepted  2 spans" in shown
    assert "Turned away 1 span," in shown and "The span id is not 8 bytes" in shown
    assert "Turned away 1 request," in shown and "limits.request_mib" in shown

    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["spanmill_spans_accepted_total",] == 2
    assert samples["spanmill_spans_rejected_total", "span_id"] == 1
    assert samples["spanmill_commit_seconds_count",] == 1
    assert samples["spanmill_waiting_bytes",] == 0
    assert samples["spanmill_query_seconds_count",] > 0
    assert samples["spanmill_disk_used_bytes",] > 0
    assert server.http.get("/readyz").status_code == 200
    assert json.loads(server.log.read_text().splitlines()[0])["level"] == "info"


def test_a_logged_exception_keeps_its_text_out():
    content = "a customer's words"
    try:
        raise ValueError(content)
    except ValueError as error:
        record = logging.makeLogRecord({"levelname": "ERROR", "name": "a", "msg": "Failed."})
        record.exc_info = (ValueError, error, error.__traceback__)
    line = JsonOrText(as_json=True).format(record)
    assert json.loads(line)["exception"].endswith("ValueError")
    assert content not in line

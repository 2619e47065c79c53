from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.store.format_2 import upgrade_spans
from tests.support.otlp import request, span


def test_the_upgrade_computes_error_patterns_again():
    failed = span(error=KeyError("sku"))
    silent = span(attributes={"http.status_code": 503}, status={"code": 2})
    body = request("p", failed, silent, span()).SerializeToString()
    rows = decode([parse_envelope(body, None)]).spans.append_column("arrival", [[1, 2, 3]])
    old = rows.drop_columns("error_pattern").append_column("error_pattern", [["<*>", "", None]])
    assert upgrade_spans(old)["error_pattern"].to_pylist() == ["'sku'", "HTTP 503", None]

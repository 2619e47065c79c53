from pathlib import Path

import pytest

from collector import conventions
from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.otlp.format_2 import upgrade_spans
from collector.otlp.json_request import json_to_protobuf
from tests.support.otlp import request, span

CASES = Path(__file__).parents[1] / "conventions" / "cases"


def test_the_upgrade_computes_error_patterns_again():
    failed = span(error=KeyError("sku"))
    silent = span(attributes={"http.status_code": 503}, status={"code": 2})
    body = request("p", failed, silent, span()).SerializeToString()
    rows = decode([parse_envelope(body, None)]).spans.append_column("arrival", [[1, 2, 3]])
    old = rows.drop_columns("error_pattern").append_column("error_pattern", [["<*>", "", None]])
    assert upgrade_spans(old)["error_pattern"].to_pylist() == ["'sku'", "HTTP 503", None]


@pytest.mark.parametrize("name", ["langsmith-otel", "mlflow-native", "claude-code"])
def test_the_upgrade_reads_conventions_that_were_unknown(name, monkeypatch):
    plain = request("p", span(attributes={"input.value": "Hi"})).SerializeToString()
    bodies = plain, json_to_protobuf((CASES / f"{name}.json").read_bytes()), plain
    envelopes = [parse_envelope(body, None) for body in bodies]
    with monkeypatch.context() as before:
        before.setattr(conventions, "derive", lambda *_: {"output.value": "half read"})
        old = decode(envelopes).spans
    arrivals = list(range(len(old)))
    upgraded = upgrade_spans(old.append_column("arrival", [arrivals]))
    assert upgraded.select(old.column_names) == decode(envelopes).spans != old
    assert upgraded["arrival"].to_pylist() == upgraded["updated_at"].to_pylist() == arrivals

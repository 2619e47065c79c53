import json
from datetime import timedelta

import duckdb
import pandas as pd
import pytest

import spanmill
from tests.support.otlp import EPOCH, request, span

BIG = 2**53 + 1


def test_columns_keep_their_types(server, client, project):
    first = {"big": BIG, "flag": True, "mixed": "a", "metadata": '{"k": [0.3]}', "ratio": 1}
    spans = [
        span("first", None, first, start_time_unix_nano=EPOCH + 1),
        span("second", None, {"mixed": 1, "ratio": 0.3}, at=1),
    ]
    server.send(request(project, *spans))
    found = client.spans.query(project, oldest_first=True)
    assert found["start_time"][0].value == EPOCH + 1
    assert list(found["attributes.big"]) == [BIG, pd.NA]
    assert list(found["attributes.flag"]) == [True, pd.NA]
    assert list(found["attributes.mixed"]) == ["a", 1]
    assert list(found["attributes.ratio"]) == [1.0, 0.3]
    assert list(found["attributes.metadata"]) == [{"k": [0.3]}, None]


def test_select_takes_labels_and_expressions(server, client, project):
    usage = {"llm.model_name": "home-made", "llm.token_count.prompt": 3, "input.value": '{"q": 7}'}
    server.send(request(project, span("call", "LLM", usage), resource={"service.name": "shop"}))
    select = {
        "q": "input.value.q",
        "arrival": "llm.token_count.prompt + 1",
        "all": "cumulative_token_count.total",
        "slow": "latency_ms > 5",
        "from": "resource['service.name']",
        "llm": "llm.token_count",
        "cost": "total_cost",
    }
    found = client.spans.query(project, select=select)
    assert list(found.columns) == list(select)
    assert list(found.iloc[0])[:-1] == [7, 4, 3, True, "shop", {"prompt": 3}]
    assert (found["cost"].dtype, found["cost"].isna().all()) == ("float64", True)


def test_a_cut_result_and_an_unknown_attribute_are_reported(server, client, project):
    server.send(request(project, *(span(at=n) for n in range(3))))
    assert client.spans.query(project, limit=2).attrs == {
        "matched": 3,
        "truncated": True,
        "warnings": [],
    }
    assert not client.spans.query(project, limit=3).attrs["truncated"]
    with pytest.warns(UserWarning, match="no.such"):
        assert "attributes.input.value" in client.spans.query(project, "no.such == 1")
    assert [client.spans.count(project, since=timedelta(minutes=m)) for m in (1, 600)] == [0, 3]


def test_an_error_carries_the_servers_message(client):
    with pytest.raises(spanmill.RequestError, match="Did you mean status_code") as refused:
        client.spans.query("default", "name == 'a' and status == 'ERROR'")
    assert refused.value.details["start"] == 16


def test_sql_over_a_stream_has_cost_signals_and_annotations(server, client, project):
    used = {"llm.model_name": "m", "llm.token_count.prompt": 5, "llm.cost.total": 0.5}
    wrapper = span("wrapper", "LLM", used)
    call = span("call", "LLM", used, parent=wrapper, error=TimeoutError("slow"))
    server.send(request(project, wrapper, call))
    client.spans.annotate(call.span_id.hex(), "quality", score=0.75)
    client.spans.annotate(call.trace_id.hex(), "outcome", target="trace", label="won")

    with client.spans.stream(project) as spans, duckdb.connect() as database:
        database.register("spans", spans)
        rows = database.sql("""
            SELECT "attributes.llm.model_name" AS model,
                sum(total_cost) FILTER (NOT repeats_usage) AS cost,
                count(*) FILTER ('exception' IN string_split(signals, ',')) AS raised,
                avg("annotations.quality.score") AS quality,
                count("trace_annotations.outcome.label")
            FROM spans GROUP BY model
        """).fetchall()
    assert rows == [("m", 0.5, 1, 0.75, 2)]


def test_what_a_filter_finds_can_be_selected_and_mapped(server, client, phoenix, project):
    output = json.dumps({"data": {"content": json.dumps({"error": "no"})}})
    sent = {"metadata": '{"tenant":"acme","score":NaN}', "output.value": output}
    server.send(request(project, span(attributes=sent)))
    paths = {"tenant": "metadata.tenant", "error": "output.value.data.content.error"}
    where, values = "metadata.tenant == 'acme'", {"tenant": "acme", "error": "no"}
    assert client.spans.query(project, where, select=paths).to_dict("records") == [values]
    [example] = client.promotions.preview(project, project=project, input=paths)["examples"]
    assert example["input"] == values
    frame = phoenix.spans.get_spans_dataframe(project_identifier=project)
    assert frame["attributes.metadata"].iloc[0]["tenant"] == "acme"
    [listed] = phoenix.spans.get_spans(project_identifier=project)
    assert listed["attributes"]["metadata.score"] == "NaN"

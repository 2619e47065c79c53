"""Text as apps really send it: a filter and a selected column must find the same."""

import json
import math

import pytest

from collector.model.paths import value_at
from tests.collector.query.shop import Project
from tests.support.otlp import span

NESTED = {"data": {"content": json.dumps({"error": "no", "ids": [7], "x": math.nan})}}


@pytest.mark.parametrize(
    ("attributes", "path", "value"),
    [
        ({"metadata": '{"tenant":"acme","score":NaN}'}, "metadata.tenant", "acme"),
        ({"metadata": r'{"tenant":"acme","cut":"\ud83d"}'}, "metadata.tenant", "acme"),
        ({"metadata": r'{"tenant":"\u0061cme"}'}, "metadata.tenant", "acme"),
        ({"metadata": json.dumps({"mood": "😀"})}, "metadata.mood", "😀"),
        ({"output.value": json.dumps(NESTED)}, "output.value.data.content.error", "no"),
        ({"output.value": json.dumps(NESTED)}, "output.value.data.content.ids[0]", 7),
    ],
)
def test_a_path_goes_through_json(span_store, attributes, path, value):
    other = span("other", attributes={"output.value": '{"data": {"content": "{plain"}}'})
    project = Project(span_store, span("it", attributes=attributes), other)
    assert project.names(f"{path} == {value!r}") == project.names(f"{path} is not None") == ["it"]
    assert value_at(attributes, path.replace("[0]", ".0")) == value


@pytest.mark.parametrize(
    ("needle", "text"),
    [
        ("strasse", "Straße"),
        ("Straße", "STRASSE"),
        ("massstab", "Maßstab"),
        ("strasse", json.dumps("Straße")),
        ("office", "oﬃce"),
    ],
)
def test_a_search_folds_case_fully(span_store, needle, text):
    spans = span("it", attributes={"a": text}), span("other", attributes={"a": "strase ofice"})
    assert Project(span_store, *spans).names(f"{needle!r} in a") == ["it"]

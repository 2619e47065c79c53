import pytest

from tests.support.experiments import Suite

ODD_VALUES = [
    *(None, "", 0, False, [], {}, [None], "{", "\x00", "word " * 100_000),
    {"messages": []},
    {"messages": "text"},
    {"messages": [{"role": "user"}, {"role": "assistant", "content": 7, "tool_calls": "x"}]},
    {"messages": [{"role": "assistant", "content": [None, {"text": 1}], "tool_calls": [{}]}]},
    {"items": 1, "get": [2], "pop": "text", "type": {}, "message": []},
]


@pytest.mark.parametrize("value", ODD_VALUES, ids=lambda value: ascii(value)[:30])
def test_any_json_gives_pages_of_a_bounded_size(server, project, value):
    record = value if isinstance(value, dict) else {"field": value}
    metadata = {"observed_output": value, "error": value, "annotations": {"note": value}}
    suite = Suite(server, project, 1)
    suite.upload([record | {"n": 0}], outputs=[record], metadata=[metadata])
    suite.experiment("a", [value], score=[1])
    suite.experiment("b", ["other"], score=[0])
    both = "experimentId=a&experimentId=b"
    for view in (
        *("", "/examples/e0", "/review?example=e0", "/diff"),
        *(f"/compare?{both}", f"/compare/examples/e0?{both}"),
    ):
        response = server.http.get(f"/datasets/{suite.id}{view}")
        assert response.status_code == 200, view
        # Review carries the whole output, since a correction starts from it.
        assert len(response.text) < 200_000 or "review" in view, view

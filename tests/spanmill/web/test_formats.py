import pytest

from spanmill.web import formats, payloads
from spanmill.web.charts import Chart, Series


@pytest.mark.parametrize(
    ("format", "value", "shown"),
    [
        (formats.duration, 0.25, "0.25 ms"),
        (formats.duration, 999.7, "1 s"),
        (formats.duration, 90_000, "1.5 min"),
        (formats.number, 2**53 + 1, "9,007,199,254,740,993"),
        (formats.compact, 999_999, "1M"),
        (formats.money, 0.000_345_6, "$0.00035"),
        (formats.money, 1234.5, "$1,234.50"),
        (formats.money, None, "–"),
        (formats.percent, 0.000_01, "<0.1%"),
        (formats.percent, 0.999_99, ">99.9%"),
        (payloads.preview, '{"messages": [{"role": "user", "content": "a\\n b"}]}', "a b"),
        (payloads.preview, {"id": 2**70, "n": 0}, '{"id": 1180591620717411303424, "n": 0}'),
        (payloads.preview, {"count": 0}, "0"),
        (payloads.json_text, float("nan"), "NaN"),
    ],
)
def test_values_as_people_read_them(format, value, shown):
    assert format(value) == shown


def test_a_line_breaks_at_a_missing_value_and_a_lone_value_is_a_dot():
    series = Series("s", [0, 40, None, 20, *[None] * 16])
    chart = Chart("c", "lines", ["x"] * 20, [series])
    assert chart.y_ticks == [40, 20, 0]
    assert chart.path(series) == "M2.50,100.00L7.50,0.00M17.50,50.00"
    assert chart.dots(series) == "M17.50,50.00h0"


def test_a_rate_of_nothing_has_an_axis_up_to_100_percent():
    chart = Chart("Errors", "lines", ["a"], [Series("rate", [0])], formats.percent)
    assert chart.y_ticks == [1, 0.5, 0]

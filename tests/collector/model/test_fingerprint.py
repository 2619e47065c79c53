import pytest

from collector.model.fingerprint import MAX_PATTERN_LENGTH, error_pattern


@pytest.mark.parametrize(
    ("message", "pattern"),
    [
        ("order 1234 not found after 2.5s", "order <*> not found after <*>"),
        ("balance is -1,200.50.", "balance is <*>."),
        ("run 550e8400-e29b-41d4-a716-446655440000 died", "run <*> died"),
        ("object deadbeef at 0x7f3a", "object <*> at <*>"),
        ("no result for call_AbCdEfGhIjKlMnOpQr", "no result for <*>"),
        ("can't open 'it's here.txt': user's fault", "can't open <*>: user's fault"),
        ('unknown tool "a \\" b" or `c`', "unknown tool <*> or <*>"),
        ("expired at 2026-01-02T03:04:05+00:00 for ada@example.com", "expired at <*> for <*>"),
        ("GET https://example.com/users/ada?x=y failed", "GET https://example.com/<*> failed"),
        ("missing ids [1, 2, 3]", "missing ids [<*>]"),
        ("订单123超时", "订单<*>超时"),
        ("two\n  lines", "two lines"),
        ("Traceback (most recent call last):\n  File 'a'\nKeyError: 'b'\n", "KeyError: 'b'"),
        (
            "400 - {'error': {'message': \"Tool 'x' is 9 over\", 'param': 'tools'}}",
            "400 - {'error': {'message': \"Tool 'x' is <*> over\", 'param': 'tools'}}",
        ),
        ("max_completion_tokens is too large", "max_completion_tokens is too large"),
    ],
)
def test_pattern(message, pattern):
    assert error_pattern(message) == pattern


FRAMES = (
    'Traceback (most recent call last):\n  File "/app/a.py", line 3, in f\n    g(x)\n    ^^^^\n'
)


@pytest.mark.parametrize(
    ("message", "pattern"),
    [
        (f"KeyError('sku'){FRAMES}KeyError: 'sku'\n", "KeyError('sku')"),
        (f"Tool failed: {FRAMES}OSError: disk 3 full", "Tool failed: OSError: disk <*> full"),
        (f"{FRAMES * 200}Invalid: two errors\nsku\n  required", "Invalid: two errors sku required"),
        ("TypeError: no\n    at f (/app/a.js:1:2)\n    at g (/app/b.js:3:4)", "TypeError: no"),
    ],
    ids=["after a repr", "after a remark", "long", "JavaScript"],
)
def test_a_stack_trace_is_left_out(message, pattern):
    assert error_pattern(message) == pattern


@pytest.mark.parametrize(
    ("template", "causes"),
    [
        *(
            (template, ["401", "404", "429", "503"])
            for template in (
                "HTTP {} from billing",
                "Error code: {} - no",
                "Request failed with status code {}",
                "{} Client Error: no for url: https://a.test/1",
                "upstream returned {}",
                "upstream {}",
                "{{'error': {{'code': {}}}}}",
                "HTTPError({})",
            )
        ),
        ("Client error '{}' for url 'https://a.test/1'", ["404 Not Found", "403 Forbidden"]),
        ("[Errno {}] failed", ["2", "111"]),
        ("'{}'", ["sku", "customer_id"]),
        ("KeyError('{}')", ["sku", "customer_id"]),
        ("'NoneType' object has no attribute '{}'", ["get", "items"]),
        ("f() missing 1 required positional argument: '{}'", ["sku", "city"]),
        ("Cannot read properties of undefined (reading '{}')", ["map", "length"]),
        ("'{}' is a required property", ["sku", "city"]),
        ("ValueError('{}')", ["out of stock", "card declined"]),
    ],
)
def test_causes_stay_apart(template, causes):
    assert len({error_pattern(template.format(cause)) for cause in causes}) == len(causes)


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("order {} not found", ["404", "500", "77"]),
        ("the search returned {} rows", ["404", "500", "77"]),
        ("invalid zip code {}", ["94107", "40412"]),
        ("HTTP 429: retry after {} s", ["3", "404"]),
        ("No results for '{}'", ["shoes", "red hats", "Paris"]),
        ("KeyError('{}')", ["A-17", "red hats", "ada@example.com"]),
        ("no user '{}'", ["ada_l", "McKay"]),
        ("bad API key '{}'", ["hunter", "open_sesame"]),
        ("ValueError('refund of ${} is too much')", ["12.50", "404"]),
    ],
)
def test_values_of_one_cause_share_a_pattern(template, values):
    assert len({error_pattern(template.format(value)) for value in values}) == 1


@pytest.mark.parametrize(
    "piece", ["a", " 'a", '\\"', "“", "a-", "{'message': '", "_a", FRAMES, " at \n"]
)
def test_a_huge_message_gives_a_bounded_pattern(piece):
    assert 0 < len(error_pattern(piece * 1_000_000)) <= MAX_PATTERN_LENGTH

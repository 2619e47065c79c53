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
        ("Traceback (most recent call last):\n  File 'a'\nKeyError: 'b'\n", "KeyError: <*>"),
        (
            "400 - {'error': {'message': \"Tool 'x' is 9 over\", 'param': 'tools'}}",
            "<*> - {'error': {'message': \"Tool <*> is <*> over\", 'param': <*>}}",
        ),
        ("max_completion_tokens is too large", "max_completion_tokens is too large"),
    ],
)
def test_pattern(message, pattern):
    assert error_pattern(message) == pattern


@pytest.mark.parametrize("piece", ["a", " 'a", '\\"', "“", "a-", "{'message': '", "_a"])
def test_a_huge_message_gives_a_bounded_pattern(piece):
    assert 0 < len(error_pattern(piece * 1_000_000)) <= MAX_PATTERN_LENGTH

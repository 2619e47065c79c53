"""Values that break careless code, and ways to work them into good input."""

import base64
import math
import os

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
SEED = int(os.environ.get("FUZZ_SEED", "0"))


def nested(depth):
    value = []
    for level in range(depth):
        value = [value] if level % 2 else {"a": value}
    return value


_IDS = [
    f"{kind}:{key}"
    for kind in ("Dataset", "DatasetExample", "Experiment", "Project", "Span", "SpanAnnotation")
    for key in (0, 2**63 - 1, 2**64, "\0")
]
_CURSORS = ["[]", '["x"]', "[1e999]", f"[{2**64},{2**64}]", f'[{2**63},"f","f"]', "[-1,-1,-1]"]
TEXTS = [
    *("", " ", "\0", "a\0b", "\n", "a\r\nb", "\ud800", "a\udfffb", "🐢", "İß", "\u202e", "²", "٣"),
    *("'", '"', "\\", "%", "%s", "_", "/", "a/b", ".", "a..b", "*", "(", "[", "{", "{0.a}", "$"),
    *("{{", "{{a.b}}", "{{#a}}", "<script>", "=1+1", "null", "true", "{}", "[]", '{"a": NaN}'),
    *("0", "-1", "v0", "1e999", "nan", "-inf", str(2**63), "v" + "9" * 30, "9" * 5000, "x" * 9000),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1969-12-31", "2262-04-12T00:00Z"),
    *("0" * 16, "f" * 16, "0" * 32, "f" * 32, "99999999999999999d", "[" * 3000, "a." * 1500),
    *(base64.b64encode(text.encode()).decode() for text in _IDS[::3] + _CURSORS),
]
TEXTS += ["\ud800", "\0"] * 4  # These two find the most.
NUMBERS = [0, -1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 2**64, 10**400]
NUMBERS += [0.5, -0.0, 1e-320, 1e308, -1e308, math.inf, math.nan]
SHAPES = [None, True, [], {}, [[]], [None], [{}], {"": None}, {"\ud800": 1}, {"\0": "\0"}]
SHAPES += [nested(30), nested(99), nested(250), nested(700)]


def odd_value(rng, like=None):
    """Usually of the same type, so that it gets past validation."""
    if isinstance(like, str | int | float) and rng.random() < 0.85:
        return rng.choice(TEXTS if isinstance(like, str) else NUMBERS)
    return rng.choice(rng.choice([TEXTS, NUMBERS, SHAPES]))


def with_odd_part(rng, value):
    """A copy of a JSON value in which one place is odd."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.05:
        return odd_value(rng, value)
    if isinstance(value, list):
        place = rng.randrange(len(value))
        middle = [value[place]] * 2 if rng.random() < 0.1 else [with_odd_part(rng, value[place])]
        return [*value[:place], *middle, *value[place + 1 :]]
    key = rng.choice(list(value))
    if rng.random() < 0.1:
        return {rng.choice(TEXTS) if name == key else name: item for name, item in value.items()}
    return value | {key: with_odd_part(rng, value[key])}


def damaged(rng, data):
    """Bytes with a few changed, dropped, repeated or added."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([1, 1, 1, 4, 40])
        data[start:end] = rng.choice(
            [
                rng.randbytes(end - start),
                b"\xff" * (end - start),
                data[start:end] * 2,
                b"",
                rng.choice(TEXTS)[:40].encode(errors="surrogatepass"),
            ]
        )
    return bytes(data)

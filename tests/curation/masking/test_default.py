"""What the default level masks, and what it leaves alone."""

import json
import re
from pathlib import Path

import pytest

from tests.support.masking import DEFAULT, masked, shape, token

LINES = Path(__file__).with_name("secrets.txt").read_text().splitlines()
CASES = [line.replace("⏎", "\n") for line in LINES if line and not line.startswith("# ")]
KEY = token(20)


def without_kinds(value):
    return json.loads(re.sub(r"<(SECRET|CARD)>", "«»", json.dumps(shape(value))))


def marked_and_plain(text):
    return re.sub("«.*?»", "«»", text), re.sub("[«»]", "", text)


@pytest.mark.parametrize("case", CASES)
def test_text(case):
    wanted, text = marked_and_plain(case)
    assert without_kinds(masked({"text": text}, DEFAULT)) == {"text": wanted}
    arguments = masked({"arguments": json.dumps({"note": text})}, DEFAULT)["arguments"]
    assert without_kinds(json.loads(arguments)) == {"note": wanted}


@pytest.mark.parametrize(
    "case",
    [
        {"password": "«CorrectHorse»", "user": "u17"},
        {"secret": f"«{KEY}»"},
        {"passphrase": "«my dog is called rex»"},
        {"newPassword": "«S3cr3tPassw0rd!x»", "password_confirmation": "«swordfish»"},
        {"api_keys": [f"«{KEY}»", "«abcdefghijkl»"]},
        {"api_keys": {"aws": "«abcdefghijkl»"}},
        {"password": {"value": "«swordfish»", "type": "plain2024"}},
        {"credentials": {"username": "admin2024", "github": "«a1b2c3d4e5»"}},
        {"tokens": [f"«{KEY}»"]},
        {"headers": {"Authorization": f"Token «{KEY}»", "Cookie": f"a=b; sid=«{KEY}»"}},
        {"headers": [["x-api-key", f"«{KEY}»"], ["accept", "text/html"]]},
        {"env": [{"name": "DB_PASSWORD", "value": "«swordfish»"}, {"name": "A", "value": "b"}]},
        {"argv": ["mysql", "--password", "«swordfish»", "shop"]},
        {"http.request.header.x-auth-token": f"«{KEY}»"},
        {"cvv": "«123»", "card": "«4242424242424242»"},
        {"intent": "reset", "forgot_password": "Click the link we emailed you"},
        {"errors": {"password": "Must be at least 8 characters", "api_key": "is missing"}},
        {"faq": {"password": "Go to Settings > Security"}, "answer": "Go to Settings > Security."},
        {"password": "パスワードを入力してください", "client_secret": "Client Secret"},
        {"required": ["password", "username"], "has_password": True, "password_hint": "pet2020"},
        {"properties": {"password": {"type": "string", "description": "The user's password"}}},
        {"session_id": KEY, "idempotency_key": KEY, "key": "uploads/a1b2c3d4e5f6.png"},
        {"token": "unbelievable", "tokens": ["un", "believable"], "prompt_tokens": 12345678},
    ],
    ids=lambda case: next(iter(case)),
)
def test_fields(case):
    wanted, plain = map(json.loads, marked_and_plain(json.dumps(case, ensure_ascii=False)))
    assert without_kinds(masked(plain, DEFAULT)) == wanted
    assert without_kinds(json.loads(masked([json.dumps(plain)], DEFAULT)[0])) == wanted


def test_a_password_that_is_a_number():
    assert shape(masked({"password": 482913, "min_password": 8}, DEFAULT)) == {
        "password": "<SECRET>",
        "min_password": 8,
    }


def test_json_text_with_nothing_to_mask_keeps_its_spelling():
    value = {"password": "hunter2", "scores": '{"a": NaN,  "b": 1}'}
    assert masked(value, DEFAULT)["scores"] == value["scores"]


@pytest.mark.parametrize(
    "unit", ["pw=", "password: '", "key ", "://a:", "curl ", "password is ", "pw,a\n", "token x "]
)
def test_a_long_run_of_names_is_searched_to_its_end(unit):
    text = unit * 20_000 + "\n\nDB_PASSWORD=s3cr3t-pa55"
    assert "s3cr3t-pa55" not in masked([text], DEFAULT)[0]


def test_text_that_only_names_a_secret_gets_no_closer_search():
    texts = [
        "Reset your password in Settings, then sign in within 10 minutes.",
        "The key point, in a phrase, is that 3 cookies are enough.",
        "Is my PIN blocked after 3 tries?",
        "The secret to good bread is time.",
    ]
    documents = [json.dumps({"text": text, "max_tokens": 512}).encode() for text in texts]
    assert DEFAULT.suspects(documents) == set()

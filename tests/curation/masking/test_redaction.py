import json

import pytest

from collector.errors import InvalidInputError
from curation.masking import redaction
from curation.masking.detectors import user_detector
from curation.masking.personal import personal_data
from curation.masking.redaction import Redactor
from tests.support.masking import masked, shape, token

PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{token(64)}\n{token(62)}==\n-----END RSA PRIVATE KEY-----"
FOUND = [
    ("", f"sk-proj-{token(48)}", "", "SECRET"),
    ("", f"sk-ant-api03-{token(93)}AA", "", "SECRET"),
    ("", f"AIza{token(35)}", "", "SECRET"),  # only the catalog knows this one
    ("", f"ghp_{token(36)}", "", "SECRET"),
    ("", f"AKIA{token(16).upper()}", "", "SECRET"),
    ("", f"eyJ{token(17)}.eyJ{token(40)}.{token(43)}", "", "SECRET"),
    ("", PEM, "", "SECRET"),
    ("Authorization: Bearer ", token(30), "", "SECRET"),
    ("postgres://app:", "hunter2", "@localhost/shop", "SECRET"),
    ("DB_PASSWORD=", "s3cr3t-pa55", "", "SECRET"),
    ("", "josé.o'neil+x@mail.example.co.uk", "", "EMAIL"),
    ("", "4111 1111 1111 1111", "", "CARD"),
    ("", "378282246310005", "", "CARD"),
    ("", "+44 20 7946 0958", "", "PHONE"),
    ("", "(415) 555-2671", "", "PHONE"),
    ("", "555-123-4567", "", "PHONE"),
    ("", "203.0.113.7", ":8080", "IP"),
    ("", "2001:db8::8a2e:370:7334", "", "IP"),
]
SURROUNDINGS = [
    lambda text: {"text": f"see {text}, thanks"},
    lambda text: {"text": f"({text}) or {text} too"},
    lambda text: {"text": f"line\n{text}\nline"},
    lambda text: {"text": f"これは。{text}、です"},
    lambda text: {"arguments": json.dumps({"note": f"é。{text}\n"})},
    lambda text: [{"deep": [text]}],
]


@pytest.mark.parametrize(("before", "value", "after", "kind"), FOUND, ids=range(len(FOUND)))
def test_masks_the_value_and_nothing_else(before, value, after, kind):
    for surround in SURROUNDINGS:
        found = shape(masked(surround(before + value + after)))
        wanted = surround(f"{before}<{kind}>{after}")
        if "arguments" in found:
            found, wanted = json.loads(found["arguments"]), json.loads(wanted["arguments"])
        assert found == wanted


@pytest.mark.parametrize(
    "text",
    [
        "Bearer authentication is required; password: required",
        "task-scheduler-configuration-for-2024 and sk-learn-compatible-estimators-list",
        "order 48211937 at 2026-03-14 12:30:45, 1790000000123 ms, version 4.2.1 on 127.0.0.1",
        "50e4b50b-3ad1-49a1-9f90-d655339b1649 0.4111111111111111 37.7749295 x[1::2] std::vector",
        "4111 1111 1111 1112",
        '{"api_key": {"type": "string"}, "max_tokens": 256, "password": "***"}',
    ],
)
def test_leaves_lookalikes(text):
    assert masked({"text": text}) == {"text": text}


def test_fields_are_known_by_name_and_their_values_wherever_else():
    value = {"config": {"password": "correct horse battery"}, "log": "tried correct horse battery"}
    assert shape(masked(value)) == {"config": {"password": "<SECRET>"}, "log": "tried <SECRET>"}


def test_keys_and_numbers_are_masked_and_inner_json_stays_valid():
    value = {"ann@example.com": 1, "arguments": '{"card": 4111111111111111, "n": 2}'}
    assert shape(masked(value)) == {"<EMAIL>": 1, "arguments": '{"card":"<CARD>","n":2}'}


def test_a_key_at_the_end_of_a_sentence():
    assert shape(masked([f"It is AIza{token(35)}."])) == ["It is <SECRET>."]


def test_a_private_key_that_was_cut_short():
    assert shape(masked([PEM[:80], "next"])) == ["<SECRET>", "next"]


def test_a_card_followed_by_more_digits_and_two_phones_in_a_row():
    text = "4111 1111 1111 1111 12/27, 415-555-2671 415-555-2672, 4111111111111111 5555555555554444"
    assert shape(masked([text])) == ["<CARD> 12/27, <PHONE> <PHONE>, <CARD> <CARD>"]


def test_placeholders_follow_the_value_and_the_key():
    values = ["Ann@Example.com", "ann@example.com", "bob@example.com"]
    ann, ann_again, bob = masked(values)
    assert ann == ann_again != bob
    assert masked(values, Redactor(b"other", personal_data(()), []))[0] != ann
    assert len(set(masked(["+1 415 555 2671", "(415) 555-2671"]))) == 1


def test_own_patterns_see_each_text_by_itself():
    own = [user_detector("account", r"^ACC-\d+$"), user_detector("note", r"(?s)note: (.+)")]
    value = ["ACC-1", "not ACC-2", 'note: "a"\nb', "kept", "note: c"]
    wanted = ["<ACCOUNT>", "not ACC-2", "note: <NOTE>", "kept", "note: <NOTE>"]
    assert shape(masked(value, Redactor(b"key", [], own))) == wanted


@pytest.mark.parametrize("pattern", ["(", r"(?<=a)b", "a*"])
def test_bad_patterns_are_refused(pattern):
    with pytest.raises(InvalidInputError, match="'mine'"):
        user_detector("mine", pattern)


def test_no_pattern_can_hang(monkeypatch):
    monkeypatch.setattr(redaction, "_USER_PATTERN_SECONDS", 0.05)
    text = ["a" * 500_000 + "!"]
    assert masked(text, Redactor(b"key", [], [user_detector("x", "(a+)+$")])) == text
    with pytest.raises(InvalidInputError, match="too slow"):
        masked(text, Redactor(b"key", [], [user_detector("x", "a.*b|a")]))

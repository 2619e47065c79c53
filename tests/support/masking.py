"""Masks values as promotion does, and makes text that looks random."""

import json
import random
import re
import string

from curation.masking.redaction import Redactor, built_in_detectors

DEFAULT = Redactor(b"key", built_in_detectors("secrets"), [])
PII = Redactor(b"key", built_in_detectors("pii", ("US",)), [])


def token(length):
    return "".join(random.Random(length).choices(string.ascii_letters + string.digits, k=length))


def masked(value, redactor=PII):
    """Only what the quick pass suspects is searched."""
    documents = [b"{}", json.dumps(value, ensure_ascii=False).encode(), b"{}"]
    return redactor.mask(value)[0] if 1 in redactor.suspects(documents) else value


def shape(value):
    """Without the placeholders' tags."""
    return json.loads(re.sub(r"_[0-9a-f]{10}>", ">", json.dumps(value)))

"""Keeps examples recognised whose input is now promoted in the chat shape.

Format 1 took a framework's state, or a raw request, as it was. Those examples stay as they are, and
are found by the hash of the input that the same span would give today.
"""

import sqlite3

import msgspec

from curation.datasets.content import input_hash
from curation.datasets.identity import as_promoted_today

_PROMOTED = "SELECT rowid, input, metadata FROM example_revisions WHERE key GLOB 'span-*'"


def rehash_chat_inputs(db: sqlite3.Connection) -> None:
    changed = []
    for rowid, input_json, metadata_json in db.execute(_PROMOTED):
        stored = msgspec.json.decode(input_json)
        if (today := as_promoted_today(stored, msgspec.json.decode(metadata_json))) != stored:
            changed.append((input_hash(today), rowid))
    db.executemany("UPDATE example_revisions SET input_hash = ? WHERE rowid = ?", changed)

"""Shows what an upload would do, before it is done."""

import sqlite3
from typing import Any

from collector.model.json_text import as_text
from curation.contract.dataset_files import PlannedChange, UploadPlan
from curation.datasets.chat import prompt_of
from curation.datasets.history import changed_fields
from curation.datasets.model import Content
from curation.datasets.revisions import heads
from curation.datasets.upload.merging import UploadMerge

_SHOWN_OF_A_KIND = 5
_SHOWN_CHARACTERS = 200


def plan_of(db: sqlite3.Connection, dataset_id: int, merge: UploadMerge) -> UploadPlan:
    written, closed = merge.writer.written, merge.writer.closed
    deleted = [i for i in closed if i not in written]
    updated = [i for i in closed if i in written]
    added = [i for i in written if i not in closed]
    shown = [i for kind in (deleted, updated, added) for i in kind[:_SHOWN_OF_A_KIND]]
    old = {i: head.content for i, head in heads(db, dataset_id, closed.keys() & shown).items()}
    return {
        "num_created_examples": len(added),
        "num_updated_examples": len(updated),
        "num_deleted_examples": len(deleted),
        "num_skipped_rows": merge.skipped,
        "notes": merge.notes,
        "examples": [_change(old.get(i), written.get(i)) for i in shown],
    }


def _change(before: Content | None, after: Content | None) -> PlannedChange:
    shown = after or before
    return {
        "change": "added" if before is None else "removed" if after is None else "updated",
        "fields": changed_fields(before, after) if before and after else [],
        "input": _one_line(shown.input) if shown else "",
        "old_output": _one_line(before.output) if before else "",
        "new_output": _one_line(after.output) if after else "",
    }


def _one_line(section: dict[str, Any]) -> str:
    messages = prompt_of(section)
    text = (messages and messages[-1].text) or " | ".join(map(as_text, section.values()))
    return " ".join(text[:_SHOWN_CHARACTERS].split())

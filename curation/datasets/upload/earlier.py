"""Finds what an author's own earlier uploads did to an example, which a new one may put right."""

import sqlite3
from typing import NamedTuple

from curation.datasets.model import Content
from curation.datasets.revisions import REVISIONS, heads

UPLOADED = "Uploaded"
"""With the file's name, it describes the version of an upload that has no message."""


class Uploader(NamedTuple):
    author: str | None
    message: str
    """It describes the version. Only this tells apart the uploads of people who give no name."""


class Update(NamedTuple):
    before: Content
    after: Content


def own_updates(
    db: sqlite3.Connection, dataset_id: int, example_id: int, uploader: Uploader, after: int
) -> list[Update]:
    """Those in the versions above the number `after`."""
    rows = db.execute(
        f"""SELECT number FROM {REVISIONS} CROSS JOIN dataset_versions AS v
                ON v.dataset_id = r.dataset_id AND number = since
            WHERE r.dataset_id = :dataset AND example_id = :example AND since > :after
              AND author IS :author
              AND (description = :message OR (author NOT NULL AND description GLOB :upload))""",
        {"dataset": dataset_id, "example": example_id, "after": after, "upload": f"{UPLOADED}*"}
        | uploader._asdict(),
    ).fetchall()

    def content_in(number: int) -> Content:
        return heads(db, dataset_id, [example_id], number)[example_id].content

    return [Update(content_in(number - 1), content_in(number)) for (number,) in rows]

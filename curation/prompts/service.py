"""The prompt service."""

from curation.database import Database


class Prompts:
    def __init__(self, database: Database) -> None:
        self._database = database

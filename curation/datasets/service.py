"""The dataset service."""

from collections.abc import Collection

from collector.store.interface import SpanStore
from curation.database import Database


class Datasets:
    def __init__(self, database: Database, spans: SpanStore) -> None:
        self.database = database

    def linked_span_ids(self, name: str) -> Collection[str]:
        """The spans that the dataset's latest version links to."""
        raise NotImplementedError

"""The experiment service."""

from collector.store.finder import SpanFinder
from curation.database import Database
from curation.datasets.service import Datasets


class Experiments:
    def __init__(self, database: Database, datasets: Datasets, finder: SpanFinder) -> None:
        self.datasets = datasets

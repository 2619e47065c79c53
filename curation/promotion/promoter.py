"""Promotes spans into a dataset."""

from collector.store.finder import SpanFinder
from curation.datasets.service import Datasets
from curation.promotion.settings import PromotionSettings


class Promoter:
    def __init__(self, datasets: Datasets, finder: SpanFinder, settings: PromotionSettings) -> None:
        self.datasets = datasets

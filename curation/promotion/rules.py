"""Saved promotions that keep running."""

from curation.database import Database
from curation.promotion.promoter import Promoter
from curation.promotion.settings import PromotionSettings


class Rules:
    def __init__(self, database: Database, promoter: Promoter, settings: PromotionSettings) -> None:
        self._database = database

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

"""`Client.promotions`: turning spans into examples."""

from typing import Any

from curation.contract.promotions import PromotionOptions, PromotionResult
from spanmill.client.connection import Connection, options_of


class Promotions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @options_of(PromotionOptions)
    def run(self, dataset: str, **options: Any) -> PromotionResult:
        """Turn the matching spans into examples, as one version of the dataset."""
        return self._send({"dataset": dataset, **options})

    @options_of(PromotionOptions)
    def preview(self, dataset: str, **options: Any) -> PromotionResult:
        """What `run` would do. It changes nothing."""
        return self._send({"dataset": dataset, "dry_run": True, **options})

    def _send(self, body: dict[str, Any]) -> PromotionResult:
        result: PromotionResult = self._connection.data("POST", "/v1/promotions", body)
        return result

"""Tools that turn spans into examples."""

from typing import Any, Literal

from curation.contract.promotions import Promotion
from spanmill.client import Client
from spanmill.mcp.toolbox import Toolbox, options_from, shortened

_promotion_options = options_from(Promotion, omit=("dry_run", "examine", "preview"))
Masking = Literal["pii"] | None
"""An agent can ask for more masking, but cannot turn it off."""


def offer(tools: Toolbox, client: Client) -> None:
    @tools.reads
    @_promotion_options
    def preview_promotion(dataset: str, redact: Masking = None, **options: Any) -> Any:
        """Show the examples and counts that promote would give. It changes nothing."""
        return shortened(
            client.promotions.preview(dataset, redact=redact, preview=3, **options), 1000
        )

    @tools.writes
    @_promotion_options
    def promote(dataset: str, redact: Masking = None, **options: Any) -> Any:
        """Add matching spans to a dataset, with secrets masked. A repeat adds nothing."""
        return shortened(client.promotions.run(dataset, redact=redact, preview=0, **options), 1000)

"""What model calls cost."""

from collections.abc import Mapping

from pydantic import BaseModel


class ModelPrice(BaseModel, extra="forbid"):
    """US dollars per million tokens."""

    input: float
    output: float


class Prices:
    def __init__(self, overrides: Mapping[str, ModelPrice]) -> None:
        self._overrides = overrides

"""The `[promotion]` part of the configuration."""

from pydantic import BaseModel


class PromotionSettings(BaseModel, extra="forbid"):
    pass

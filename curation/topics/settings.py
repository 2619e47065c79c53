"""The `[topics]` part of the configuration."""

from pydantic import BaseModel, Field


class TopicSettings(BaseModel, extra="forbid"):
    model: str = Field(
        default="Xenova/all-MiniLM-L6-v2",
        description="The embedding model: a Hugging Face repository, or a folder.",
    )
    cached_texts: int = Field(
        default=200_000, ge=0, description="How many vectors are kept. The oldest go first."
    )

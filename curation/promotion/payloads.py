"""The type of an example's input, output and metadata."""

from typing import Any

Record = dict[str, Any]

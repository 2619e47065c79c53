"""Spanmill turns OpenTelemetry traces into regression datasets."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanmill.client import Client, RequestError, ServerError, SpanmillError

__all__ = ["Client", "RequestError", "ServerError", "SpanmillError"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts quickly.
    if name in __all__:
        return getattr(importlib.import_module("spanmill.client"), name)
    raise AttributeError(f"module 'spanmill' has no attribute {name!r}")

"""What the client raises. Each carries the server's own message."""

from typing import Any


class SpanmillError(Exception):
    pass


class RequestError(SpanmillError):
    """The server refused the request. For a filter, `details` has text, start, end and hint."""

    def __init__(self, message: str, status: int, details: dict[str, Any]) -> None:
        super().__init__(message)
        self.status, self.details = status, details


class ServerError(SpanmillError):
    """The server could not be reached, is overloaded, or failed."""

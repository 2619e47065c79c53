"""A typed client for what the Phoenix client lacks."""

import os
from typing import Self

import httpx

from spanmill.client.admin import Admin
from spanmill.client.alerts import Alerts
from spanmill.client.connection import Connection
from spanmill.client.datasets import Datasets
from spanmill.client.errors import RequestError, ServerError, SpanmillError
from spanmill.client.experiments import Experiments
from spanmill.client.judges import Judges
from spanmill.client.playground import Playground
from spanmill.client.promotions import Promotions
from spanmill.client.prompts import Prompts
from spanmill.client.rules import Rules
from spanmill.client.signals import Signals
from spanmill.client.spans import Spans
from spanmill.client.topics import Topics

__all__ = ["Client", "RequestError", "ServerError", "SpanmillError"]


class Client:
    """Calls a Spanmill server.

    `url` defaults to `SPANMILL_URL`, else the local server, and `api_key` to `SPANMILL_API_KEY`.
    `transport` replaces httpx's own, for retries, a proxy, a private CA or a test.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 600,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.connection = connection = Connection(
            url or os.environ.get("SPANMILL_URL") or "http://127.0.0.1:6006",
            api_key or os.environ.get("SPANMILL_API_KEY"),
            timeout,
            transport,
        )
        self.url = connection.url
        self.spans = Spans(connection)
        self.topics = Topics(connection)
        self.signals = Signals(connection)
        self.datasets = Datasets(connection)
        self.promotions = Promotions(connection)
        self.rules = Rules(connection)
        self.judges = Judges(connection)
        self.experiments = Experiments(connection)
        self.prompts = Prompts(connection)
        self.playground = Playground(connection)
        self.alerts = Alerts(connection)
        self.admin = Admin(connection)

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

"""`Client.rules`."""

from spanmill.client.connection import Connection


class Rules:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

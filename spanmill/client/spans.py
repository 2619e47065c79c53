"""`Client.spans`."""

from spanmill.client.connection import Connection


class Spans:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

"""`Client.datasets`."""

from spanmill.client.connection import Connection


class Datasets:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

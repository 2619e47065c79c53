"""`Client.experiments`."""

from spanmill.client.connection import Connection


class Experiments:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

"""`Client.promotions`."""

from spanmill.client.connection import Connection


class Promotions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

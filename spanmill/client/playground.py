"""`Client.playground`."""

from spanmill.client.connection import Connection


class Playground:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

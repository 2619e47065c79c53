"""`Client.prompts`."""

from spanmill.client.connection import Connection


class Prompts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

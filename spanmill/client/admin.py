"""`Client.admin`."""

from spanmill.client.connection import Connection


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

"""What a `--span-store` URL says. No message quotes the URL, since it may hold a password."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from collector.errors import InvalidInputError

_PORTS = {"clickhouse": 8123, "clickhouses": 8443}
_FORMS = (
    "Write clickhouse://USER:PASSWORD@HOST:PORT/DATABASE, clickhouses://... for TLS, or"
    " chdb:///FOLDER, with special characters percent-encoded. Leave it out to use DuckDB."
)


@dataclass(frozen=True)
class Address:
    database: str = "spanmill"
    cluster: str | None = None
    folder: Path | None = None
    """For chDB, which runs in this process. The rest is for a server."""
    host: str = ""
    port: int = 0
    secure: bool = False
    ca_file: str | None = None
    user: str = "default"
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        if self.folder:
            return f"chDB in {self.folder}"
        cluster = f", cluster {self.cluster}" if self.cluster else ""
        return f"ClickHouse at {self.host}:{self.port}, database {self.database}{cluster}"


def parse_address(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise _refusal("is not a URL") from None
    options, path = dict(parse_qsl(parts.query, keep_blank_values=True)), unquote(parts.path)
    if parts.scheme == "chdb" and path and not parts.netloc:
        address = Address(options.pop("database", Address.database), folder=Path(path))
    elif parts.scheme in _PORTS and parts.hostname and "@" not in parts.path + parts.query:
        address = Address(
            path.strip("/") or Address.database,
            options.pop("cluster", None),
            host=parts.hostname,
            port=port or _PORTS[parts.scheme],
            secure=parts.scheme == "clickhouses",
            ca_file=options.pop("ca_file", None),
            user=unquote(parts.username or Address.user),
            password=unquote(parts.password or ""),
        )
    else:
        raise _refusal("is of no known form")
    if options or parts.fragment:
        raise _refusal("has an unknown option. A server takes cluster and ca_file")
    # These two are written into SQL.
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", address.database):
        raise _refusal("needs a database name of letters, digits and underscores")
    if address.cluster is not None and not re.fullmatch("[A-Za-z0-9_-]+", address.cluster):
        raise _refusal("needs a cluster name of letters, digits, dashes and underscores")
    return address


def _refusal(problem: str) -> InvalidInputError:
    return InvalidInputError(f"The span store's address {problem}. {_FORMS}")

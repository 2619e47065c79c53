"""The `[access]` part of the configuration."""

import ipaddress
from typing import Annotated

from pydantic import BaseModel, Field, SecretStr


class AccessSettings(BaseModel, extra="forbid"):
    require_keys: bool = False
    """On loopback too. Elsewhere, and behind a proxy, keys are always required."""
    admin_key: Annotated[SecretStr, Field(min_length=24)] | None = None
    """An admin key of your own, in place of a generated one."""
    allowed_hosts: tuple[str, ...] = ()
    """The names under which a proxy reaches this server."""
    allowed_origins: tuple[str, ...] = ()
    """Web pages that may call this server."""

    def needs_keys(self, listen_host: str) -> bool:
        # A further host name means that a proxy brings in requests from other machines.
        proxied = not all(map(is_loopback, self.allowed_hosts))
        return self.require_keys or proxied or not is_loopback(listen_host)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

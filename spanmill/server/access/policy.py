"""Decides who gets in, for HTTP and gRPC alike."""

import secrets
import time
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from collector.errors import ForbiddenError, UnauthenticatedError, UnavailableError
from spanmill.server.access.keys import Key, digest_of
from spanmill.server.access.settings import AccessSettings, is_loopback

SESSION_SECONDS = 30 * 24 * 3600
_MAX_SESSIONS = 10_000


class Policy:
    def __init__(
        self, settings: AccessSettings, listen_host: str, keys: Callable[[], Mapping[str, Key]]
    ) -> None:
        self.needs_keys = settings.needs_keys(listen_host)
        self.allowed_origins = {origin.lower().rstrip("/") for origin in settings.allowed_origins}
        self._allowed_hosts = {_host_name(host) for host in settings.allowed_hosts}
        # On an open address we cannot know our own names, and keys keep web pages out.
        self._any_host = not is_loopback(listen_host) and not self._allowed_hosts
        self._keys = keys
        self._sessions: dict[str, tuple[str, float]] = {}

    def check_host(self, host: str) -> None:
        """A page that rebinds its own name to 127.0.0.1 still sends that name."""
        name = _host_name(host)
        if not (self._any_host or is_loopback(name) or name in self._allowed_hosts):
            raise ForbiddenError(f"The host {name!r} is not in access.allowed_hosts.")

    def check_origin(self, origin: str, host: str) -> None:
        origin = origin.lower()
        authority = origin.partition("://")[2]
        # A proxy may rewrite Host, so its own name counts too.
        is_ours = authority == host.lower() or authority in self._allowed_hosts
        if not is_ours and origin not in self.allowed_origins:
            raise ForbiddenError(f"The origin {origin!r} is not in access.allowed_origins.")

    def authorize(self, scope: str, authorization: str, session: str = "") -> Key | None:
        """The caller's key, or None where no key is needed."""
        if not self.needs_keys:
            return None
        scheme, _, secret = authorization.strip().partition(" ")
        if scheme.lower() == "bearer":
            key = self._key(digest_of(secret.strip()))
        else:
            digest, expiry = self._sessions.get(session, ("", 0))
            if expiry < time.time():
                raise UnauthenticatedError(
                    "This server needs a key. Send `Authorization: Bearer KEY`, "
                    "or set SPANMILL_API_KEY or PHOENIX_API_KEY."
                )
            key = self._key(digest)
        if not key.allows(scope):
            raise ForbiddenError(f"The key {key.name!r} lacks the {scope!r} scope.")
        return key

    def trouble(self) -> str | None:
        """Why no key can be checked just now."""
        try:
            if self.needs_keys:
                self._keys()
        except UnavailableError as error:
            return str(error)
        return None

    def sign_in(self, secret: str) -> str:
        """A token for the browser's cookie. It lasts until sign-out, revocation or a restart."""
        self.authorize("read", f"Bearer {secret}")
        if len(self._sessions) >= _MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        session = secrets.token_urlsafe(32)
        self._sessions[session] = digest_of(secret.strip()), time.time() + SESSION_SECONDS
        return session

    def sign_out(self, session: str) -> None:
        self._sessions.pop(session, None)

    def _key(self, digest: str) -> Key:
        if key := self._keys().get(digest):
            return key
        raise UnauthenticatedError("That key is not known here. It may have been revoked.")


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or host
    except ValueError:
        return host

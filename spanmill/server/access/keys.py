"""API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from pydantic import SecretStr

from collector.contract.keys import Scope
from collector.errors import ConflictError, UnavailableError, not_found
from curation.database import Database

# Running an experiment reads a dataset and exports spans, so `write` covers both.
_COVERS: dict[str, Collection[str]] = {
    "ingest": {"ingest"},
    "read": {"read"},
    "write": {"ingest", "read", "write"},
    "admin": get_args(Scope),
}

_TABLES = """
CREATE TABLE IF NOT EXISTS api_keys (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    scopes TEXT NOT NULL,
    created_at INTEGER NOT NULL
)
"""


@dataclass(frozen=True)
class Key:
    name: str
    scopes: tuple[Scope, ...]
    created_at: int = 0

    def allows(self, scope: str) -> bool:
        return any(scope in _COVERS[held] for held in self.scopes)


def digest_of(secret: str) -> str:
    """A fast hash is enough: a key is 256 random bits, and not a password."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database, configured_admin_key: SecretStr | None) -> None:
        database.create_tables(_TABLES)
        self._database = database
        self.on_change: Callable[[], None] = lambda: None
        """Tells the other nodes."""
        self._configured = {}
        if configured_admin_key:
            digest = digest_of(configured_admin_key.get_secret_value())
            self._configured[digest] = Key("access.admin_key", ("admin",))
        self._reload()

    def by_digest(self) -> dict[str, Key]:
        """Every valid key, from memory."""
        return self._by_digest

    def create(self, name: str, scopes: Collection[Scope]) -> str:
        """Returns the secret, which cannot be shown again."""
        secret = f"smk_{secrets.token_urlsafe(32)}"
        row = (name, digest_of(secret), " ".join(sorted(set(scopes))), time.time_ns())
        with self._database.write() as db:
            if not db.execute("INSERT OR IGNORE INTO api_keys VALUES (?, ?, ?, ?)", row).rowcount:
                raise ConflictError(
                    f"There is a key named {name!r}. Revoke it, or pick another name."
                )
        self._reload()
        with suppress(UnavailableError):  # The secret must get out. The others hear of it later.
            self.on_change()
        return secret

    def revoke(self, name: str) -> None:
        if any(key.name == name for key in self._configured.values()):
            raise ConflictError("That key is in the server's configuration. Remove it there.")
        with self._database.write() as db:
            if not db.execute("DELETE FROM api_keys WHERE name = ?", [name]).rowcount:
                raise not_found("key", name, (key.name for key in self._by_digest.values()))
        self._reload()
        try:
            self.on_change()
        except UnavailableError as error:
            raise UnavailableError(
                f"The key is revoked here, and on the collectors once they can be told. {error}"
            ) from error

    def create_first_admin(self) -> str | None:
        """Make an admin key if there is none, so that nobody is locked out."""
        if any(key.allows("admin") for key in self._by_digest.values()):
            return None
        return self.create(f"admin-{secrets.token_hex(2)}", ["admin"])

    def _reload(self) -> None:
        # Under the write lock, so that an older reading never replaces a newer one.
        with self._database.write() as db:
            self._by_digest = self._configured | {
                row["digest"]: Key(row["name"], tuple(row["scopes"].split()), row["created_at"])
                for row in db.execute("SELECT * FROM api_keys ORDER BY created_at")
            }

"""The parts that every node runs. A node with `--role collector` runs nothing else."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass

from collector.errors import InvalidInputError
from collector.otlp.ingest import MIB, Ingest
from collector.store.clickhouse.address import parse_address
from collector.store.interface import SpanStore
from spanmill.server.access.policy import Policy
from spanmill.server.access.shared_keys import KeyFollower
from spanmill.server.settings import Settings
from spanmill.server.span_store import open_clickhouse


@dataclass(frozen=True)
class Node:
    settings: Settings
    policy: Policy
    ingest: Ingest


def open_ingest(settings: Settings, store: SpanStore) -> AbstractContextManager[Ingest]:
    limits = settings.limits
    return closing(Ingest(store, limits.request_mib * MIB, limits.waiting_mib * MIB))


@contextmanager
def open_collector(settings: Settings) -> Iterator[Node]:
    """It keeps nothing on disk. Spans and keys are in ClickHouse."""
    if not settings.span_store or parse_address(settings.span_store).folder:
        raise InvalidInputError(
            "--role collector needs a span store that other nodes can reach: "
            "--span-store clickhouse://USER:PASSWORD@HOST/DATABASE"
        )
    with ExitStack() as stack:
        store = stack.enter_context(closing(open_clickhouse(settings)))
        keys = stack.enter_context(closing(KeyFollower(store)))
        ingest = stack.enter_context(open_ingest(settings, store))
        yield Node(settings, Policy(settings.access, settings.host, keys.by_digest), ingest)

"""Opens the data folder and wires the services together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from collector.errors import InvalidInputError
from collector.otlp.ingest import MIB, Ingest
from collector.query.prices import Prices
from collector.store.duckdb.database import QueryLimits
from collector.store.duckdb.store import DuckDbStore
from collector.store.finder import SpanFinder
from collector.store.interface import SpanStore
from curation.database import Database
from curation.datasets.service import Datasets
from curation.experiments.service import Experiments
from curation.playground.service import Playground
from curation.promotion.promoter import Promoter
from curation.promotion.rules import Rules
from curation.prompts.service import Prompts
from spanmill.access.keys import Keys
from spanmill.access.policy import Policy
from spanmill.data_folder import DataFolder
from spanmill.operations.erasure import Erasures
from spanmill.operations.retention import Retention
from spanmill.operations.turns import Turns
from spanmill.operations.upkeep import Upkeep
from spanmill.settings import Settings


@dataclass(frozen=True)
class Services:
    settings: Settings
    folder: DataFolder
    database: Database
    keys: Keys
    policy: Policy
    ingest: Ingest
    finder: SpanFinder
    datasets: Datasets
    promoter: Promoter
    rules: Rules
    experiments: Experiments
    prompts: Prompts
    playground: Playground
    erasures: Erasures
    upkeep: Upkeep


@contextmanager
def open_services(settings: Settings) -> Iterator[Services]:
    """On the way out, work that is under way finishes before the files close."""
    with ExitStack() as stack:
        folder = stack.enter_context(closing(DataFolder(settings.data_dir)))
        store = stack.enter_context(closing(_open_span_store(settings, folder)))
        database = stack.enter_context(closing(Database(folder.curation_file)))
        keys = Keys(database, settings.access.admin_key)
        limits = settings.limits
        ingest = Ingest(store, limits.request_mib * MIB, limits.waiting_mib * MIB)
        stack.callback(ingest.close)

        datasets = Datasets(database, store)
        finder = SpanFinder(store, datasets.linked_span_ids)
        promoter = Promoter(datasets, finder, settings.promotion)
        experiments = Experiments(database, datasets, finder)
        prompts = Prompts(database)
        playground = Playground(settings.playground, prompts, experiments, finder, ingest.export)
        stack.callback(playground.stop)
        turns = Turns()
        erasures = Erasures(finder, promoter, turns)
        erasures.resume()
        retention = Retention(settings.retention, store, datasets, experiments)
        retention.start()
        stack.callback(retention.stop)
        rules = Rules(database, promoter, settings.promotion)
        rules.start()
        stack.callback(rules.stop)
        yield Services(
            settings,
            folder,
            database,
            keys,
            Policy(settings.access, settings.host, keys.by_digest),
            ingest,
            finder,
            datasets,
            promoter,
            rules,
            experiments,
            prompts,
            playground,
            erasures,
            Upkeep(folder, store, erasures, turns),
        )


def _open_span_store(settings: Settings, folder: DataFolder) -> SpanStore:
    if settings.span_store:
        raise InvalidInputError("Unknown --span-store. Leave it out to use DuckDB.")
    limits = QueryLimits(settings.limits.query_seconds, settings.limits.query_memory_mib)
    return DuckDbStore(folder.spans_file, Prices(settings.prices), limits)

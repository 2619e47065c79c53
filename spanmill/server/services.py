"""Opens the data folder and wires the services together."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from collector.follow.followers import Followers
from collector.query.prices import Prices
from collector.store.finder import SpanFinder
from collector.store.interface import SpanStore
from curation.alerts.service import Alerts
from curation.cursors import StoredCursors
from curation.database import Database
from curation.datasets.service import Datasets
from curation.experiments.service import Experiments
from curation.judges.service import Judges
from curation.models.service import Models
from curation.playground.service import Playground
from curation.promotion.late_signals import LateSignals
from curation.promotion.promoter import Promoter
from curation.prompts.service import Prompts
from curation.review.service import Reviews
from curation.rules.service import Rules
from curation.services import Services
from curation.signals.service import Signals
from curation.topics.service import Topics
from spanmill.server.access.keys import Keys
from spanmill.server.access.policy import Policy
from spanmill.server.access.shared_keys import KeyPublisher
from spanmill.server.data_folder import CURATION_FILE, SPANS_FILE, DataFolder
from spanmill.server.node import Node, open_ingest
from spanmill.server.operations.erasure import Erasures
from spanmill.server.operations.maintenance import Maintenance
from spanmill.server.operations.retention import Retention
from spanmill.server.settings import Settings
from spanmill.server.span_store import open_clickhouse, open_duckdb
from spanmill.web.links import project_url

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class FullNode(Node, Services):
    """A node whose role is `all`: it has every service, and the data folder."""

    folder: DataFolder
    database: Database
    store: SpanStore
    keys: Keys
    erasures: Erasures
    retention: Retention
    maintenance: Maintenance


@contextmanager
def open_services(settings: Settings) -> Iterator[FullNode]:
    """On the way out, work that is under way finishes before the files close."""
    with ExitStack() as stack:
        needed = [CURATION_FILE] if settings.span_store else [CURATION_FILE, SPANS_FILE]
        folder = DataFolder(
            settings.data_dir, needed=needed, recreate_missing=settings.recreate_missing
        )
        stack.callback(folder.close)
        database = stack.enter_context(closing(Database(folder.curation_file)))
        keys = Keys(database, settings.access.admin_key)
        cursors = StoredCursors(database)
        store = _open_span_store(stack, settings, folder, keys, cursors.highest())
        folder.mark_complete()
        ingest = stack.enter_context(open_ingest(settings, store))

        datasets = Datasets(database, store)
        finder = SpanFinder(store, datasets.linked_span_ids)
        topics = stack.enter_context(closing(Topics(settings.topics, finder, datasets)))
        finder.after_deletion = topics.cache.prune
        promoter = Promoter(datasets, store, finder, topics, settings.promotion)
        experiments = Experiments(database, datasets, finder)
        prompts = Prompts(database)
        models = Models(settings.playground, ingest.export)
        playground = Playground(settings.playground, prompts, experiments, finder, models)
        stack.callback(playground.stop)
        erasures = Erasures(finder, promoter, folder.spans_file if settings.span_store else None)
        for warning in erasures.warnings():
            log.warning("%s", warning)
        finder.around_deletion = erasures.deleted_spans.deleting
        erasures.resume()
        followers = Followers(store, cursors, settings.follow)
        stack.callback(followers.stop)
        signals = Signals(database, store, finder, settings.signals, settings.promotion.feedback)
        signals.start(followers)  # First, since the other followers stay behind it.
        late_signals = LateSignals(database, store, promoter.pins, settings.promotion.feedback)
        late_signals.follow(followers)
        signals.after_enabling = late_signals.recheck
        rules = Rules(promoter, followers, settings.promotion)
        rules.start()
        prices = Prices(settings.prices)
        judges = Judges(finder, followers, signals, prompts, models, prices, settings.promotion)
        stack.callback(judges.stop)
        judges.start(settings.judges)
        alerts = Alerts(
            settings.alerts, database, finder, followers, settings.promotion, project_url
        )
        alerts.start_watching()
        stack.callback(alerts.stop_sending)
        retention = Retention(settings.retention, store, promoter, experiments, erasures, rules)
        retention.start()
        stack.callback(retention.stop)
        yield FullNode(
            settings,
            Policy(settings.access, settings.host, keys.by_digest),
            ingest,
            folder=folder,
            database=database,
            store=store,
            keys=keys,
            finder=finder,
            datasets=datasets,
            reviews=Reviews(datasets),
            promoter=promoter,
            followers=followers,
            signals=signals,
            topics=topics,
            rules=rules,
            judges=judges,
            alerts=alerts,
            experiments=experiments,
            prompts=prompts,
            playground=playground,
            erasures=erasures,
            retention=retention,
            maintenance=Maintenance(folder, store, database, erasures),
        )


def _open_span_store(
    stack: ExitStack, settings: Settings, folder: DataFolder, keys: Keys, not_before: int
) -> SpanStore:
    if not settings.span_store:
        return stack.enter_context(closing(open_duckdb(settings, folder, not_before)))
    store = stack.enter_context(closing(open_clickhouse(settings)))
    if not store.servers.address.folder:
        stack.enter_context(closing(KeyPublisher(keys, store)))
    return store

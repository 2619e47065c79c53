"""The services that routes and pages call."""

from dataclasses import dataclass

from collector.follow.followers import Followers
from collector.store.finder import SpanFinder
from curation.alerts.service import Alerts
from curation.datasets.service import Datasets
from curation.experiments.service import Experiments
from curation.judges.service import Judges
from curation.playground.service import Playground
from curation.promotion.promoter import Promoter
from curation.prompts.service import Prompts
from curation.review.service import Reviews
from curation.rules.service import Rules
from curation.signals.service import Signals
from curation.topics.service import Topics


@dataclass(frozen=True, kw_only=True)
class Services:
    finder: SpanFinder
    datasets: Datasets
    reviews: Reviews
    promoter: Promoter
    followers: Followers
    signals: Signals
    topics: Topics
    rules: Rules
    judges: Judges
    alerts: Alerts
    experiments: Experiments
    prompts: Prompts
    playground: Playground

"""Hands each reviewer an example that nobody else is working on."""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from curation.datasets.examples import ExampleSelection
from curation.datasets.model import Version
from curation.datasets.service import Datasets
from curation.review.entries import ReviewEntries, needs_two_opinions

LEASE_SECONDS = 180


class Seat(NamedTuple):
    """Where a reviewer works. Colleagues who share a key have one name, but a browser each."""

    id: str
    reviewer: str | None
    may_decide: bool = True
    """Someone who can only look is shown examples, but keeps none from others."""


class _Lease(NamedTuple):
    example_id: int
    reviewer: str | None
    ends_at: float


@dataclass(frozen=True)
class OpenOpinions:
    """The examples that have opinions but no decision yet, by id."""

    disputed: list[int]
    waiting_for_others: list[int]
    """The viewer has given the first opinion."""
    waiting: int
    """How many have a first opinion, anybody's."""


class ReviewQueue:
    """Leases each waiting example to one reviewer at a time.

    Leases only save effort, and `base_version` protects decisions. So they live in memory.
    """

    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets
        self._lock = threading.Lock()
        self._leases: dict[tuple[int, str], _Lease] = {}
        """By dataset and seat."""

    def open_opinions(self, dataset_id: int, viewer: str | None) -> OpenOpinions:
        with self._datasets.database.read() as db:
            entries = ReviewEntries(db, dataset_id)
            opinions, share = entries.open_opinions(), entries.share()
        first = {i: given[0].reviewer for i, given in opinions.items() if len(given) == 1}
        return OpenOpinions(
            [i for i in opinions if i not in first],
            [
                i
                for i, reviewer in first.items()
                if reviewer == viewer and needs_two_opinions(i, share)
            ],
            len(first),
        )

    def take_next(
        self,
        version: Version,
        seat: Seat,
        splits: Collection[str] = (),
        after: int = 0,
        disputed: bool = False,
    ) -> int | None:
        """Lease the next free example after this one. Past the last come those that were skipped.

        The queue holds either the disagreements, or the other examples that need this reviewer.
        """
        opinions = self.open_opinions(version.dataset_id, seat.reviewer)
        queue = ExampleSelection(
            splits, "needs_review", ids=opinions.disputed if disputed else None
        )
        passed_over = set() if disputed else {*opinions.disputed, *opinions.waiting_for_others}
        with self._lock:
            passed_over.update(self._held_by_others(version.dataset_id, seat))
            self._leases.pop((version.dataset_id, seat.id), None)
            for start in {after: None, 0: None}:
                ids = self._datasets.examples.ids(version, queue, 0, len(passed_over) + 1, start)
                for example_id in ids:
                    if example_id not in passed_over:
                        self._lease(version.dataset_id, seat, example_id)
                        return example_id
        return None

    def take(self, dataset_id: int, seat: Seat, example_id: int) -> str | None:
        """Lease this example, or renew the lease. If someone else has it, returns their name."""
        with self._lock:
            if lease := self._held_by_others(dataset_id, seat).get(example_id):
                self._leases.pop((dataset_id, seat.id), None)
                return lease.reviewer or "Someone"
            self._lease(dataset_id, seat, example_id)
        return None

    def _lease(self, dataset_id: int, seat: Seat, example_id: int) -> None:
        if seat.may_decide:
            ends_at = time.monotonic() + LEASE_SECONDS
            self._leases[dataset_id, seat.id] = _Lease(example_id, seat.reviewer, ends_at)

    def _held_by_others(self, dataset_id: int, seat: Seat) -> dict[int, _Lease]:
        now = time.monotonic()
        self._leases = {key: lease for key, lease in self._leases.items() if lease.ends_at > now}
        return {
            lease.example_id: lease
            for (dataset, holder), lease in self._leases.items()
            if dataset == dataset_id and holder != seat.id
        }

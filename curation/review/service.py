"""The review service: records decisions, and holds back those that need a second opinion."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

from collector.errors import ConflictError, InvalidInputError
from curation.contract.review import AgreementFigures, ReviewDecision, ReviewerPair
from curation.datasets.edits import Chosen
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import ANONYMOUS, Change, Ref, Version, WriteContext
from curation.datasets.revisions import example_ids
from curation.datasets.service import Datasets
from curation.datasets.versions import VersionWriter
from curation.review.agreement import agreement_of
from curation.review.decisions import Decision
from curation.review.entries import NewEntry, ReviewEntries, StoredEntry, needs_two_opinions
from curation.review.queue import ReviewQueue


@dataclass(frozen=True)
class Decided:
    change: Change
    awaiting: int
    """Examples on which this was the first of two opinions."""
    disputed: int
    """Examples on which two opinions differ."""


class Reviews:
    def __init__(self, datasets: Datasets) -> None:
        datasets.database.create_tables((resources.files(__package__) / "tables.sql").read_text())
        self._datasets, self._database = datasets, datasets.database
        self.queue = ReviewQueue(datasets)

    def decide(
        self,
        dataset_id: int,
        examples: Chosen,
        kind: ReviewDecision,
        output: Mapping[str, Any] | None = None,
        *,
        note: str | None = None,
        overrule: bool = False,
        by: WriteContext = ANONYMOUS,
    ) -> Decided:
        """Apply one decision to the examples, as one version.

        On an example that needs two opinions, it counts as one of them, and takes effect only when
        the other is the same. `overrule` makes it the last word in any case.
        """
        decision, note = Decision.checked(kind, output), (note or "").strip() or None
        with self._database.write() as db:
            entries, writer = ReviewEntries(db, dataset_id), VersionWriter(db, dataset_id)
            share, open_opinions = entries.share(), entries.open_opinions()
            decided: dict[int, bool] = {}  # whether by a second opinion
            held_back, awaiting, disputed = [], 0, 0
            heads = self._datasets.edits.load(dataset_id, examples, by)
            is_bulk = isinstance(examples, ExampleSelection) or len(heads) > 1
            for example_id, head in heads.items():
                given = open_opinions.get(example_id, [])
                others = [opinion for opinion in given if opinion.reviewer != by.author]
                is_waiting = not head.removal and head.content.review == "needs_review"
                is_opinion = is_waiting and not overrule and kind != "reopen"
                is_opinion &= bool(others) or needs_two_opinions(example_id, share)
                if is_opinion and len(given) > 1:
                    if not isinstance(examples, ExampleSelection):
                        raise ConflictError(
                            f"Nothing was saved: {given[0].reviewer} and {given[1].reviewer} "
                            "disagree on the example. Read their opinions, then overrule them."
                        )
                    disputed += 1
                elif is_bulk and given and not (others or overrule or kind == "reopen"):
                    awaiting += 1  # The reviewer's own look at this one example counts for more.
                elif is_opinion and not (others and others[0].decision.agrees_with(decision)):
                    held_back.append(example_id)
                    disputed, awaiting = disputed + bool(others), awaiting + (not others)
                else:
                    writer.move(example_id, head, decision.applied(head, by.author, overrule))
                    decided[example_id] = is_opinion
            if not by.author and (held_back or any(decided.values())):
                raise InvalidInputError(
                    "This dataset takes second opinions, so say who you are: give `reviewer`."
                )
            change = writer.commit(decision.description, by.author)
            changed = writer.written.keys() | writer.closed.keys()
            number = change.version.number if changed else None
            entries.supersede(held_back, by.author)
            entries.add(NewEntry(i, by.author, decision, note, True) for i in held_back)
            entries.add(
                NewEntry(i, by.author, decision, note, is_opinion, number)
                for i, is_opinion in decided.items()
                if is_opinion or note
            )
            entries.settle(changed, change.version.number)
            return Decided(change, awaiting, disputed)

    def undo(self, version: Version, by: WriteContext = ANONYMOUS) -> Change:
        """Take back a version. An opinion that it settled waits for another again."""
        with self._database.write() as db:
            change = self._datasets.history.undo(version, by)
            ReviewEntries(db, version.dataset_id).undo(version.number)
            return change

    def withdraw(self, dataset_id: int, example: Ref, reviewer: str | None) -> None:
        """Take back an opinion on an example that is not decided yet."""
        with self._database.write() as db:
            [example_id] = example_ids(db, dataset_id, [example])
            if not ReviewEntries(db, dataset_id).withdraw(example_id, reviewer):
                raise ConflictError("You have no open opinion on it. It may be decided by now.")

    def add_note(self, dataset_id: int, example: Ref, note: str, reviewer: str | None) -> None:
        if not note.strip():
            raise InvalidInputError("The note is blank.")
        with self._database.write() as db:
            [example_id] = example_ids(db, dataset_id, [example])
            ReviewEntries(db, dataset_id).add([NewEntry(example_id, reviewer, None, note.strip())])

    def entries(self, dataset_id: int, example: Ref, viewer: str | None) -> list[StoredEntry]:
        """An example's opinions and notes, as far as the viewer may see them."""
        with self._database.read() as db:
            [example_id] = example_ids(db, dataset_id, [example])
            return ReviewEntries(db, dataset_id).of_example(example_id, viewer)

    def share(self, dataset_id: int) -> float:
        """The share of the queue that goes to two reviewers."""
        with self._database.read() as db:
            return ReviewEntries(db, dataset_id).share()

    def set_share(self, dataset_id: int, share: float) -> None:
        with self._database.write() as db:
            ReviewEntries(db, self._datasets.get(dataset_id).id).set_share(share)

    def agreement(self, dataset_id: int) -> tuple[AgreementFigures, list[ReviewerPair]]:
        with self._database.read() as db:
            return agreement_of(ReviewEntries(db, dataset_id).pairs())

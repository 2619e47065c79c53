"""Routes for reviewing a dataset's examples."""

from fastapi import APIRouter, Request

from collector.api.author import author_of
from collector.api.wire import Json, iso_time, one, page
from collector.contract.base import One, Page, Reviewer
from collector.errors import InvalidInputError
from curation.api.dataset_requests import dataset_router, version_of, write_context
from curation.api.dataset_wire import (
    change_json,
    example_json,
    example_node_id,
    example_ref,
    version_node_id,
)
from curation.contract.review import (
    NewReviewNote,
    NextExample,
    NextExampleRequest,
    OpinionWithdrawal,
    ReviewAgreement,
    ReviewEntry,
    ReviewRequest,
    ReviewResult,
    SecondOpinions,
)
from curation.datasets.edits import Chosen
from curation.datasets.examples import ExampleSelection
from curation.datasets.service import Datasets
from curation.review.queue import Seat
from curation.review.service import Reviews


def review_routes(datasets: Datasets, reviews: Reviews) -> APIRouter:
    router = dataset_router()

    def id_of(dataset: str) -> int:
        return version_of(datasets, dataset).dataset_id

    @router.post("/{dataset:name}/review")
    def review_examples(
        request: Request, dataset: str, body: ReviewRequest
    ) -> Json[One[ReviewResult]]:
        """Accept, correct, reject or reopen the `examples`, or all that are `pending`."""
        if (body.examples is None) == (body.pending is None):
            raise InvalidInputError("Give either `examples` or `pending`.")
        version = version_of(datasets, dataset)
        which: Chosen = map(example_ref, body.examples or ())
        if body.pending:
            datasets.examples.check_splits(version, body.pending.splits)
            which = ExampleSelection(body.pending.splits, "needs_review", body.pending.search)
        decided = reviews.decide(
            version.dataset_id,
            which,
            body.decision,
            body.output,
            note=body.note,
            overrule=body.overrule,
            by=write_context(datasets, dataset, request, body),
        )
        return one(
            {
                **change_json(decided.change),
                "num_awaiting_second_opinion": decided.awaiting,
                "num_disputed": decided.disputed,
            }
        )

    @router.post("/{dataset:name}/review/next")
    def take_next_example(
        request: Request, dataset: str, body: NextExampleRequest
    ) -> Json[One[NextExample]]:
        """An example to review, which no colleague is handed for the next three minutes."""
        version, author = version_of(datasets, dataset), author_of(request, body.reviewer)
        datasets.examples.check_splits(version, body.splits)
        after = datasets.examples.get(version, example_ref(body.after)).id if body.after else 0
        seat = Seat(f"{author}/{body.reviewer}", author)
        taken = reviews.queue.take_next(version, seat, body.splits, after, body.disputed)
        example = example_json(datasets.examples.get(version, taken)) if taken else None
        return one({"example": example, "base_version": version_node_id(version.id)})

    @router.post("/{dataset:name}/review/withdraw", status_code=204)
    def withdraw_opinion(request: Request, dataset: str, body: OpinionWithdrawal) -> None:
        """Take back your opinion on an example that is not decided yet."""
        author = author_of(request, body.reviewer)
        reviews.withdraw(id_of(dataset), example_ref(body.example), author)

    @router.post("/{dataset:name}/review/notes", status_code=204)
    def add_review_note(request: Request, dataset: str, body: NewReviewNote) -> None:
        author = author_of(request, body.reviewer)
        reviews.add_note(id_of(dataset), example_ref(body.example), body.note, author)

    @router.get("/{dataset:name}/review/entries")
    def list_review_entries(
        request: Request, dataset: str, example: str, reviewer: Reviewer | None = None
    ) -> Json[Page[list[ReviewEntry]]]:
        """An example's opinions and notes. A colleague's first opinion stays hidden."""
        found = reviews.entries(id_of(dataset), example_ref(example), author_of(request, reviewer))
        return page(
            [
                {
                    "reviewer": entry.reviewer,
                    "created_at": iso_time(entry.created_at),
                    "decision": entry.decision.kind if entry.decision else None,
                    "output": entry.decision.output if entry.decision else None,
                    "note": entry.note,
                    "is_open": entry.is_open,
                }
                for entry in found
            ]
        )

    @router.get("/{dataset:name}/agreement")
    def get_agreement(dataset: str) -> Json[One[ReviewAgreement]]:
        """How often two reviewers of one example made the same decision."""
        dataset_id = id_of(dataset)
        overall, pairs = reviews.agreement(dataset_id)
        opinions = reviews.queue.open_opinions(dataset_id, None)
        return one(
            {
                **overall,
                "second_opinion_share": reviews.share(dataset_id),
                "pairs": pairs,
                "awaiting_second_opinion": opinions.waiting,
                "disputed": [example_node_id(example_id) for example_id in opinions.disputed],
            }
        )

    @router.put("/{dataset:name}/review/second_opinions")
    def set_second_opinions(dataset: str, body: SecondOpinions) -> Json[One[ReviewAgreement]]:
        reviews.set_share(id_of(dataset), body.share)
        return get_agreement(dataset)

    return router

"""The methods of `Client.datasets` for reviewing examples."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, TypeVar, Unpack, cast

from curation.contract.review import (
    NextExample,
    ReviewAgreement,
    ReviewDecision,
    ReviewEntry,
    ReviewResult,
)
from spanmill.client.connection import Connection, segment
from spanmill.client.errors import RequestError

Reply = TypeVar("Reply")


class WriteOptions(TypedDict, total=False):
    base_version: str | None
    """The version that you saw. If the examples have changed since, the write gets a 409."""
    reviewer: str | None
    """Your name, on a server without keys."""


class ReviewOptions(WriteOptions, total=False):
    output: dict[str, Any] | None
    """The expected output, which `correct` needs."""
    note: str | None
    overrule: bool
    """Settle a disagreement, or replace a colleague's decision."""


class ReviewCalls:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def review(
        self,
        dataset: str,
        decision: ReviewDecision,
        *examples: str,
        **options: Unpack[ReviewOptions],
    ) -> ReviewResult:
        """Accept, correct, reject or reopen examples."""
        body = {"decision": decision, "examples": examples, **options}
        return self._data(ReviewResult, "POST", self._path(dataset, "review"), body)

    def review_pending(
        self,
        dataset: str,
        decision: ReviewDecision,
        *,
        splits: Sequence[str] = (),
        search: str = "",
        **options: Unpack[ReviewOptions],
    ) -> ReviewResult:
        """One decision for all the examples that need review, in these splits, with this text."""
        body = {"decision": decision, "pending": {"splits": splits, "search": search}, **options}
        return self._data(ReviewResult, "POST", self._path(dataset, "review"), body)

    def next_to_review(
        self,
        dataset: str,
        *,
        reviewer: str | None = None,
        splits: Sequence[str] = (),
        after: str | None = None,
        disputed: bool = False,
    ) -> NextExample:
        """An example that no colleague is handed for the next three minutes."""
        body = {"reviewer": reviewer, "splits": splits, "after": after, "disputed": disputed}
        return self._data(NextExample, "POST", self._path(dataset, "review/next"), body)

    def add_note(self, dataset: str, example: str, note: str, reviewer: str | None = None) -> None:
        body = {"example": example, "note": note, "reviewer": reviewer}
        self._connection.call("POST", self._path(dataset, "review/notes"), body)

    def withdraw_opinion(self, dataset: str, example: str, reviewer: str | None = None) -> None:
        body = {"example": example, "reviewer": reviewer}
        self._connection.call("POST", self._path(dataset, "review/withdraw"), body)

    def review_entries(
        self, dataset: str, example: str, reviewer: str | None = None
    ) -> Iterator[ReviewEntry]:
        """An example's opinions and notes. A colleague's first opinion stays hidden."""
        path = self._path(dataset, "review/entries")
        return self._connection.pages(path, example=example, reviewer=reviewer)

    def set_second_opinions(self, dataset: str, share: float) -> ReviewAgreement:
        """Send this share of the queue, from 0 to 1, to two reviewers."""
        path = self._path(dataset, "review/second_opinions")
        return self._data(ReviewAgreement, "PUT", path, {"share": share})

    def agreement(self, dataset: str) -> ReviewAgreement:
        return self._data(ReviewAgreement, "GET", self._path(dataset, "agreement"))

    def _data(
        self, _: type[Reply], method: str, path: str, body: Any = None, **params: Any
    ) -> Reply:
        return cast(Reply, self._connection.data(method, path, body, **params))

    def _path(self, dataset: str, below: str = "") -> str:
        # A name such as `a/examples` would read as a route of the dataset `a`.
        if "/" in dataset:
            named = self._connection.data("GET", "/v1/datasets", name=dataset)
            if not named:
                raise RequestError(f"There is no dataset {dataset!r}.", 404, {})
            dataset = named[0]["id"]
        return f"/v1/datasets/{segment(dataset)}/{below}".removesuffix("/")

"""`Client.experiments`: list, tag and compare. The Phoenix client runs them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from spanmill.client.connection import Connection, segment

Show = Literal["all", "regressed", "improved", "changed", "failed", "crashed", "flaky"]


class CompareOptions(TypedDict, total=False):
    dataset: str | None
    """Where to look for names and tags."""
    lower_is_better: Sequence[str]
    pass_labels: Mapping[str, Sequence[str]]
    ignore: Sequence[str]


class Experiments:
    """An experiment is given by its id, its name, a tag, or `git:SHA`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self, dataset: str) -> Iterator[dict[str, Any]]:
        """Newest first, each with a summary of its `scores`."""
        return self._connection.pages(f"/v1/datasets/{segment(dataset)}/experiments", scores=True)

    def get(self, experiment: str, *, dataset: str | None = None) -> dict[str, Any]:
        found: dict[str, Any] = self._connection.data(
            "GET", "/v1/experiment_lookup", reference=experiment, dataset=dataset
        )
        return found

    def runs(self, experiment: str, *, dataset: str | None = None) -> Iterator[dict[str, Any]]:
        """Newest first, each with its evaluations, tokens and cost."""
        return self._connection.pages(f"{self._path(experiment, dataset)}/run_details", limit=500)

    def tag(
        self, experiment: str, tag: str = "baseline", *, dataset: str | None = None
    ) -> dict[str, Any]:
        """The tag moves here from any other experiment on the dataset."""
        path = f"{self._path(experiment, dataset)}/tags/{segment(tag)}"
        tagged: dict[str, Any] = self._connection.data("PUT", path)
        return tagged

    def untag(self, experiment: str, tag: str, *, dataset: str | None = None) -> dict[str, Any]:
        path = f"{self._path(experiment, dataset)}/tags/{segment(tag)}"
        untagged: dict[str, Any] = self._connection.data("DELETE", path)
        return untagged

    def delete(
        self, experiment: str, *, dataset: str | None = None, delete_project: bool = False
    ) -> None:
        path = self._path(experiment, dataset)
        self._connection.call("DELETE", path, delete_project=delete_project)

    def mark_evaluator(
        self,
        dataset: str,
        name: str,
        *,
        lower_is_better: bool = False,
        pass_labels: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Say how every comparison on this dataset should read an evaluator."""
        body = {"name": name, "lower_is_better": lower_is_better, "pass_labels": pass_labels}
        path = f"/v1/datasets/{segment(dataset)}/evaluators"
        marked: dict[str, Any] = self._connection.data("PUT", path, body)
        return marked

    def compare(
        self,
        baseline: str,
        *candidates: str,
        alpha: float = 0.05,
        by: str | None = None,
        fail_on_regression: bool = False,
        min_scores: Mapping[str, float] | None = None,
        max_scores: Mapping[str, float] | None = None,
        allow_unfinished: bool = False,
        **options: Unpack[CompareOptions],
    ) -> dict[str, Any]:
        """A verdict for each candidate and evaluator. `passed` is None if no gate was asked for.

        `by` is `split` or `metadata.KEY`.
        """
        body = {
            "baseline": baseline,
            "candidates": candidates,
            "alpha": alpha,
            "by": by,
            "fail_on_regression": fail_on_regression,
            "min_scores": min_scores or {},
            "max_scores": max_scores or {},
            "allow_unfinished": allow_unfinished,
        }
        comparison: dict[str, Any] = self._connection.data(
            "POST", "/v1/comparisons", body | options
        )
        return comparison

    def compare_examples(
        self,
        baseline: str,
        *candidates: str,
        show: Show = "all",
        page_size: int = 100,
        **options: Unpack[CompareOptions],
    ) -> Iterator[dict[str, Any]]:
        """Each example with its runs, score changes and diff, worst regressions first."""
        body = {"baseline": baseline, "candidates": candidates, "show": show, "limit": page_size}
        while True:
            reply = self._connection.call("POST", "/v1/comparisons/examples", body | options)
            yield from reply["data"]
            if not reply["next_cursor"]:
                return
            body["cursor"] = reply["next_cursor"]

    def _path(self, experiment: str, dataset: str | None) -> str:
        return f"/v1/experiments/{segment(self.get(experiment, dataset=dataset)['id'])}"

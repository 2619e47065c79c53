"""`Client.experiments`: list, tag and compare. The Phoenix client runs them."""

from collections.abc import Iterator, Sequence
from typing import Any, Unpack

from curation.contract.comparisons import (
    ComparedExample,
    Comparison,
    ComparisonOptions,
    ReadingOptions,
    Show,
)
from curation.contract.experiments import Experiment, MarkedEvaluator, RunDetail, ScoredExperiment
from spanmill.client.connection import Connection, segment


class Experiments:
    """Lists, tags and compares experiments.

    An experiment is given by its id, its name, a tag, or `git:SHA`.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self, dataset: str) -> Iterator[ScoredExperiment]:
        """Newest first, each with a summary of its `scores`."""
        return self._connection.pages(f"/v1/datasets/{segment(dataset)}/experiments", scores=True)

    def get(self, experiment: str, *, dataset: str | None = None) -> ScoredExperiment:
        found: ScoredExperiment = self._connection.data(
            "GET", "/v1/experiment_lookup", reference=experiment, dataset=dataset
        )
        return found

    def runs(self, experiment: str, *, dataset: str | None = None) -> Iterator[RunDetail]:
        """Newest first, each with its evaluations, tokens and cost."""
        return self._connection.pages(f"{self._path(experiment, dataset)}/run_details", limit=500)

    def tag(
        self, experiment: str, tag: str = "baseline", *, dataset: str | None = None
    ) -> Experiment:
        """The tag moves here from any other experiment on the dataset."""
        path = f"{self._path(experiment, dataset)}/tags/{segment(tag)}"
        tagged: Experiment = self._connection.data("PUT", path)
        return tagged

    def untag(self, experiment: str, tag: str, *, dataset: str | None = None) -> Experiment:
        path = f"{self._path(experiment, dataset)}/tags/{segment(tag)}"
        untagged: Experiment = self._connection.data("DELETE", path)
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
    ) -> MarkedEvaluator:
        """Say how every comparison on this dataset should read an evaluator."""
        body = {"name": name, "lower_is_better": lower_is_better, "pass_labels": pass_labels}
        path = f"/v1/datasets/{segment(dataset)}/evaluators"
        marked: MarkedEvaluator = self._connection.data("PUT", path, body)
        return marked

    def compare(
        self, baseline: str, *candidates: str, **options: Unpack[ComparisonOptions]
    ) -> Comparison:
        """A verdict for each candidate and evaluator. `passed` is None if no gate was asked for."""
        given = {name: value for name, value in options.items() if value is not None}
        body = {"baseline": baseline, "candidates": candidates, **given}
        comparison: Comparison = self._connection.data("POST", "/v1/comparisons", body)
        return comparison

    def compare_examples(
        self,
        baseline: str,
        *candidates: str,
        show: Show = "all",
        page_size: int = 100,
        **options: Unpack[ReadingOptions],
    ) -> Iterator[ComparedExample]:
        """Each example with its runs, score changes and diff, worst regressions first."""
        body: dict[str, Any] = {"baseline": baseline, "candidates": candidates, **options}
        body |= {"show": show, "limit": page_size}
        while True:
            reply = self._connection.call("POST", "/v1/comparisons/examples", body)
            yield from reply["data"]
            if not reply["next_cursor"]:
                return
            body["cursor"] = reply["next_cursor"]

    def _path(self, experiment: str, dataset: str | None) -> str:
        return f"/v1/experiments/{segment(self.get(experiment, dataset=dataset)['id'])}"

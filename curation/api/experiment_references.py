"""Finds the experiment that an id, a name or a tag refers to."""

from collections.abc import Sequence

from collector.api.wire import iso_time, node_number
from collector.errors import InvalidInputError
from curation.api.dataset_wire import dataset_ref
from curation.api.experiment_wire import experiment_node_id
from curation.experiments.model import StoredExperiment
from curation.experiments.service import Experiments

_MOST_LISTED = 5


def resolve(
    experiments: Experiments, references: Sequence[str], dataset: str | None
) -> list[StoredExperiment]:
    """Each is an id, a name or a tag. One that is unique settles the dataset for the others."""
    dataset_id = None
    if dataset:
        dataset_id = experiments.datasets.get(dataset_ref(dataset)).id
    found = {text: _matches(experiments, text, dataset_id) for text in references}
    unique = [matches[0] for matches in found.values() if len(matches) == 1]
    for text, matches in found.items():
        if len(matches) > 1 and unique:
            found[text] = matches = _matches(experiments, text, unique[0].dataset_id)
        if len(matches) > 1:
            raise _ambiguous(experiments, text, matches)
        if dataset_id not in (None, matches[0].dataset_id):
            raise InvalidInputError(f"Experiment {text} did not run on the dataset {dataset!r}.")
    return [found[text][0] for text in references]


def _matches(experiments: Experiments, text: str, dataset_id: int | None) -> list[StoredExperiment]:
    if number := node_number("Experiment", text):
        return [experiments.get(number)]
    return experiments.named(text, dataset_id, _MOST_LISTED)


def _ambiguous(
    experiments: Experiments, text: str, matches: list[StoredExperiment]
) -> InvalidInputError:
    choices = "".join(
        f"\n  {experiment_node_id(e.id)}  {e.label!r} "
        f"on {experiments.datasets.get(e.dataset_id).name!r}, {iso_time(e.created_at)[:19]}"
        for e in matches
    )
    advice = "an id" if len({e.dataset_id for e in matches}) == 1 else "an id, or the dataset"
    return InvalidInputError(f"{text!r} fits more than one experiment. Give {advice}:{choices}")

"""Copies a dataset's experiments, with their runs, evaluations and tags."""

from spanmill.client.connection import segment
from spanmill.transfer.formats.base import Record
from spanmill.transfer.phoenix.datasets import (
    RENAMED_SPLITS,
    CopiedDataset,
    example_key,
    examples_of,
    node_id,
)
from spanmill.transfer.phoenix.migration import Migration, conflict

_ORIGIN = "phoenix_experiment_id"
"""The key in a copy's metadata by which a second run knows it."""


def copy_experiments(
    migration: Migration, dataset: Record, copied: CopiedDataset, experiments: list[Record]
) -> dict[str, str]:
    """Returns the name of each copy's project, by the name of the original's."""
    path = f"/v1/datasets/{segment(copied.id)}/experiments"
    existing = list(migration.client.connection.pages(path))
    by_origin = {each["metadata"].get(_ORIGIN): each for each in existing}
    tags_in_use = {tag for each in existing for tag in each["tags"]}
    projects = {}
    for experiment in experiments:
        with migration.part(f"Experiment {experiment.get('name')!r} of {dataset['name']!r}"):
            if not (version_id := copied.version_ids.get(experiment["dataset_version_id"])):
                raise conflict("Its version of the dataset was not copied.")
            copy = by_origin.get(experiment["id"]) or _create(
                migration, path, experiment, version_id
            )
            projects[experiment.get("project_name") or ""] = copy["project_name"]
            _copy_runs(migration, experiment, copy)
            tags = migration.phoenix.optional(f"/v1/experiments/{segment(experiment['id'])}/tags")
            for tag in {each["name"] for each in tags or ()} - tags_in_use:
                migration.client.experiments.tag(copy["id"], tag)
            migration.count("experiments", in_spanmill=1)
    return projects


def _create(migration: Migration, path: str, experiment: Record, version_id: str) -> Record:
    body = {part: experiment.get(part) for part in ("name", "description")} | {
        "repetitions": experiment.get("repetitions") or 1,
        "metadata": (experiment.get("metadata") or {}) | {_ORIGIN: experiment["id"]},
        "version_id": version_id,
        "splits": _splits(migration, experiment),
    }
    return dict(migration.client.connection.data("POST", path, body))


def _splits(migration: Migration, experiment: Record) -> list[str]:
    """Those that it ran on, unless they have lost one of its examples since."""
    phoenix = migration.phoenix
    found = phoenix.nodes("Experiment", [experiment["id"]], "datasetSplits {edges {node {name}}}")
    names = [edge["node"]["name"] for edge in found[0]["datasetSplits"]["edges"]] if found else []
    if not names:
        return []
    version = experiment["dataset_id"], experiment["dataset_version_id"]
    members = {node_id(e) for name in names for e in examples_of(migration, *version, name)}
    runs = phoenix.pages(f"/v1/experiments/{segment(experiment['id'])}/runs", limit=1000)
    if any(run["dataset_example_id"] not in members for run in runs):
        return []
    return [RENAMED_SPLITS.get(name, name) for name in names]


def _copy_runs(migration: Migration, experiment: Record, copy: Record) -> None:
    connection, about = migration.client.connection, f"Experiment {copy['name']!r}"
    if not experiment.get("successful_run_count", 1) + experiment.get("failed_run_count", 0):
        return
    runs = migration.phoenix.get(f"/v1/experiments/{segment(experiment['id'])}/json")
    migration.count("evaluations", in_phoenix=sum(len(run["annotations"]) for run in runs))
    example_ids = _example_ids(migration, experiment, copy)
    path = f"/v1/experiments/{segment(copy['id'])}"
    stored = {
        (run["dataset_example_id"], run["repetition_number"]): run
        for run in connection.pages(f"{path}/run_details", limit=500)
    }
    for done, run in enumerate(runs):
        migration.progress(f"Runs of {copy['name']}", done, len(runs))
        with migration.part(f"{about}: a run was refused"):
            if not (example_id := example_ids.get(run["example_id"])):
                raise conflict("Its example is not in the experiment's version of the dataset.")
            if not (ours := stored.get((example_id, run["repetition_number"]))):
                parts = "output", "error", "repetition_number", "start_time", "end_time", "trace_id"
                body = {"dataset_example_id": example_id} | {part: run[part] for part in parts}
                ours = connection.data("POST", f"{path}/runs", body)
            migration.count("runs", in_spanmill=1)
            evaluated = {each["name"] for each in ours.get("evaluations", ())}
            for evaluation in run["annotations"]:
                with migration.part(f"{about}: an evaluation was refused"):
                    if evaluation["name"] not in evaluated:
                        body = _evaluation(ours["id"], evaluation)
                        connection.call("POST", "/v1/experiment_evaluations", body)
                    migration.count("evaluations", in_spanmill=1)


def _example_ids(migration: Migration, experiment: Record, copy: Record) -> dict[str, str]:
    """Our node ids, by Phoenix's."""
    path = f"/v1/datasets/{segment(copy['dataset_id'])}/examples"
    ours = migration.client.connection.data("GET", path, version_id=copy["dataset_version_id"])
    by_key = {example["id"]: example["node_id"] for example in ours["examples"]}
    theirs = examples_of(migration, experiment["dataset_id"], experiment["dataset_version_id"])
    return {node_id(each): by_key[key] for each in theirs if (key := example_key(each)) in by_key}


def _evaluation(run_id: str, found: Record) -> Record:
    result = {part: found[part] for part in ("label", "score", "explanation")}
    parts = "name", "annotator_kind", "error", "metadata", "trace_id", "start_time", "end_time"
    return {part: found[part] for part in parts} | {
        "experiment_run_id": run_id,
        "result": None if found["error"] and set(result.values()) == {None} else result,
    }

"""The order of a migration, and its report."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import TypedDict

from spanmill.client import RequestError
from spanmill.client.connection import segment
from spanmill.transfer.formats.base import Record
from spanmill.transfer.phoenix.datasets import copy_dataset
from spanmill.transfer.phoenix.experiments import copy_experiments
from spanmill.transfer.phoenix.migration import Migration
from spanmill.transfer.phoenix.projects import Bookmarks, copy_project, span_count
from spanmill.transfer.phoenix.prompts import copy_prompt
from spanmill.transfer.phoenix.source import PhoenixError

_COUNTED = (
    *("projects", "spans", "annotations", "datasets", "dataset versions", "examples"),
    *("experiments", "runs", "evaluations", "prompts", "prompt versions"),
)
_WITHOUT_A_PLACE = {
    "/v1/annotation_configs": "Annotation configs",
    "/v1/custom_model_providers": "Model providers",
    "/v1/users": "Users",
}


class MigrationReport(TypedDict):
    counts: dict[str, dict[str, int]]
    """By kind, how many `phoenix` has, and how many of those `spanmill` has now."""
    problems: list[str]
    """What should have been copied and was not."""
    not_carried: list[str]
    """What Spanmill has no place for."""


def migrate(migration: Migration, bookmark_folder: Path) -> MigrationReport:
    """Copy what Spanmill lacks. It is safe to stop at any point, and to run again."""
    pair = hashlib.sha256(f"{migration.phoenix.url} {migration.client.url}".encode()).hexdigest()
    bookmarks = Bookmarks(bookmark_folder / f"migration-{pair[:16]}.json")
    try:
        _copy_all(migration, bookmarks)
    except BaseException:
        bookmarks.save()
        raise
    bookmarks.remove()
    return _report(migration)


def _copy_all(migration: Migration, bookmarks: Bookmarks) -> None:
    """Spans go first, so that examples find theirs."""
    phoenix, projects = migration.phoenix, _projects(migration)
    users = phoenix.optional("/v1/users") or ()
    migration.user_names = {user["id"]: user["username"] for user in users}
    datasets = list(phoenix.pages("/v1/datasets", limit=100))[::-1]
    experiments = {dataset["id"]: _experiments(migration, dataset) for dataset in datasets}
    uses = Counter(each.get("project_name") for some in experiments.values() for each in some)
    of_experiments = {name for name, count in uses.items() if count == 1}
    for project in projects:
        if project["name"] not in of_experiments:
            copy_project(migration, bookmarks, project, project["name"])

    renamed: dict[str, str] = {}
    for dataset in datasets:
        migration.count("datasets", in_phoenix=1)
        with migration.part(f"Dataset {dataset['name']!r}"):
            copied = copy_dataset(migration, dataset)
            migration.count("datasets", in_spanmill=1)
            renamed |= copy_experiments(migration, dataset, copied, experiments[dataset["id"]])
    # An experiment's spans belong in the project that Spanmill named for its copy. Until it has
    # one they wait, or a later run would store them a second time.
    for project in (each for each in projects if each["name"] in of_experiments):
        if name := renamed.get(project["name"]):
            copy_project(migration, bookmarks, project, name)
        else:
            migration.count("projects", in_phoenix=1)
            migration.count("spans", in_phoenix=span_count(migration, project) or 0)

    existing = {prompt["name"] for prompt in migration.client.connection.pages("/v1/prompts")}
    for prompt in list(phoenix.pages("/v1/prompts"))[::-1]:
        migration.count("prompts", in_phoenix=1)
        with migration.part(f"Prompt {prompt['name']!r}"):
            copy_prompt(migration, prompt, prompt["name"] in existing)
            migration.count("prompts", in_spanmill=1)


def _projects(migration: Migration) -> list[Record]:
    every = {"include_experiment_projects": True, "include_dataset_evaluator_projects": True}
    try:
        return list(migration.phoenix.pages("/v1/projects", **every))[::-1]
    except PhoenixError as error:
        message = f"{migration.phoenix.url} does not list projects as Phoenix does. {error}"
        raise RequestError(message, error.status, {}) from error


def _experiments(migration: Migration, dataset: Record) -> list[Record]:
    found = list(migration.phoenix.pages(f"/v1/datasets/{segment(dataset['id'])}/experiments"))
    runs = sum(e.get("successful_run_count", 0) + e.get("failed_run_count", 0) for e in found)
    migration.count("experiments", in_phoenix=len(found))
    migration.count("runs", in_phoenix=runs)
    return found[::-1]


def _report(migration: Migration) -> MigrationReport:
    for path, what in _WITHOUT_A_PLACE.items():
        if found := migration.phoenix.optional(path):
            migration.notes.append(f"{what}: {len(found):,}.")
    migration.notes.append("When annotations, datasets, experiments and prompts were made.")
    return MigrationReport(
        counts={
            what: {"phoenix": migration.in_phoenix[what], "spanmill": migration.in_spanmill[what]}
            for what in _COUNTED
        },
        problems=[
            f"{why} ({n:,} times)" if n > 1 else why for why, n in migration.problems.items()
        ],
        not_carried=migration.notes,
    )

"""Copies a dataset, version by version, with its splits and its links to spans.

Each version's description names the Phoenix version that it came from. So a second run knows what
is there, and that a dataset of the same name is not somebody else's.
"""

import base64
import re
from collections import defaultdict
from dataclasses import dataclass

from spanmill.client.connection import segment
from spanmill.transfer.formats.base import Record
from spanmill.transfer.phoenix.migration import Migration, conflict

_ORIGIN = re.compile(r"\(Phoenix version \S+ of \S+\)$")
RENAMED_SPLITS = {"reviewed": "phoenix-reviewed"}
"""Spanmill keeps this name for the examples that need no review."""


@dataclass
class CopiedDataset:
    id: str
    version_ids: dict[str, str]
    """Ours, by Phoenix's."""


def copy_dataset(migration: Migration, dataset: Record) -> CopiedDataset:
    connection, name = migration.client.connection, dataset["name"]
    path = f"/v1/datasets/{segment(dataset['id'])}"
    versions = list(migration.phoenix.pages(f"{path}/versions", limit=100))[::-1]
    migration.count("dataset versions", in_phoenix=len(versions))
    migration.count("examples", in_phoenix=dataset.get("example_count") or 0)

    existing = next(connection.pages("/v1/datasets", name=name), None)
    ours = (
        list(connection.pages(f"/v1/datasets/{segment(existing['id'])}/versions"))
        if existing
        else []
    )
    by_origin = {
        origin[0]: version["version_id"]
        for version in ours
        if (origin := _ORIGIN.search(version["description"] or ""))
    }
    if existing and versions and by_origin.keys().isdisjoint(map(_origin, versions)):
        raise conflict("Spanmill has another dataset of that name. Rename it, and run this again.")
    copied = CopiedDataset(existing["id"] if existing else "", {})
    done = max((n + 1 for n, v in enumerate(versions) if _origin(v) in by_origin), default=0)
    splits, latest = _Splits(migration, path, name), ""
    for number, version in enumerate(versions):
        migration.progress(f"Versions of {name}", number, len(versions))
        if number < done:
            # A version that changed nothing has made none here.
            latest = by_origin.get(_origin(version), latest)
        elif ours and not _ORIGIN.search(ours[0]["description"] or ""):
            migration.problems[
                f"Dataset {name!r}: a newer version was left out, since it would replace changes "
                "that were made in Spanmill."
            ] += 1
            continue
        elif not (examples := examples_of(migration, dataset["id"], version["version_id"])):
            note = f"Version {number + 1} of dataset {name!r}, which has no examples."
            migration.notes.append(note)
            continue
        else:
            saved = _upload(migration, dataset, version, examples, splits, is_new=not copied.id)
            copied.id, latest = saved["dataset_id"], saved["version_id"]
        copied.version_ids[version["version_id"]] = latest
        migration.count("dataset versions", in_spanmill=1)

    if not copied.id:
        about = {part: dataset.get(part) for part in ("name", "description", "metadata")}
        copied.id = connection.data("POST", "/v1/datasets", about)["id"]
    elif dataset.get("metadata") and not (existing and existing["metadata"]):
        body = {"metadata": dataset["metadata"]}
        connection.call("PATCH", f"/v1/datasets/{segment(copied.id)}", body)
    if latest:
        now = connection.pages(f"/v1/datasets/{segment(copied.id)}/versions")
        count = next(version["example_count"] for version in now if version["version_id"] == latest)
        migration.count("examples", in_spanmill=count)
    if labels := migration.phoenix.optional(f"{path}/labels"):
        listed = ", ".join(label["name"] for label in labels)
        migration.notes.append(f"The labels of dataset {name!r}: {listed}.")
    return copied


def examples_of(
    migration: Migration, dataset_id: str, version_id: str | None, split: str | None = None
) -> list[Record]:
    path = f"/v1/datasets/{segment(dataset_id)}/examples"
    return list(migration.phoenix.get(path, version_id=version_id, split=split)["data"]["examples"])


def node_id(example: Record) -> str:
    return str(example.get("node_id") or example["id"])


def example_key(example: Record) -> str:
    """The user's own id for it. Phoenix's ids have the form of ours, so they cannot be kept."""
    if example["id"] != node_id(example):
        return str(example["id"])
    return f"phoenix-{base64.b64decode(example['id']).decode().rpartition(':')[2]}"


def _origin(version: Record) -> str:
    return f"(Phoenix version {version['version_id']} of {version['created_at']})"


class _Splits:
    """Phoenix does not version splits, so each example's are asked for only once."""

    def __init__(self, migration: Migration, path: str, dataset: str) -> None:
        self._migration = migration
        listed = migration.phoenix.optional(f"{path}/splits")
        if listed is None:
            migration.problems["This Phoenix cannot list splits. Upgrade it to copy them."] = 1
        self._names = [split["name"] for split in listed or ()]
        migration.notes += [
            f"The name of the split {name!r} of {dataset!r}, which is built in here. It is {new!r}."
            for name, new in RENAMED_SPLITS.items()
            if name in self._names
        ]
        self._known: set[str] = set()
        self._by_example: dict[str, set[str]] = defaultdict(set)

    def of(self, dataset_id: str, version_id: str, examples: list[Record]) -> list[list[str]]:
        ids = list(map(node_id, examples))
        # The latest version has nearly all examples. Only those deleted since need an older one.
        for version in (None, version_id) if self._names else ():
            if not self._known.issuperset(ids) and (version or not self._known):
                for name in self._names:
                    for example in examples_of(self._migration, dataset_id, version, name):
                        self._by_example[node_id(example)].add(RENAMED_SPLITS.get(name, name))
                asked = examples if version else examples_of(self._migration, dataset_id, None)
                self._known.update(map(node_id, asked))
        return [sorted(self._by_example[example_id]) for example_id in ids]


def _upload(
    migration: Migration,
    dataset: Record,
    version: Record,
    examples: list[Record],
    splits: _Splits,
    is_new: bool,
) -> Record:
    body = {
        "name": dataset["name"],
        "action": "create" if is_new else "update",
        "description": dataset.get("description") if is_new else None,
        "message": f"{version.get('description') or 'Copied'} {_origin(version)}",
        "inputs": [example["input"] for example in examples],
        "outputs": [example["output"] for example in examples],
        "metadata": [example["metadata"] for example in examples],
        "splits": splits.of(dataset["id"], version["version_id"], examples),
        "span_ids": [(example.get("source") or {}).get("span_id") for example in examples],
        "example_ids": list(map(example_key, examples)),
    }
    return dict(migration.client.connection.data("POST", "/v1/datasets/upload", body))

"""Annotations as the Arrow rows that stores write and read."""

from collections.abc import Iterable

import msgspec
import pyarrow as pa

from collector.store.interface import Annotation

ANNOTATIONS = pa.schema(
    [
        ("id", pa.int64()),
        ("target", pa.string()),
        ("target_id", pa.string()),
        ("position", pa.int32()),
        ("name", pa.string()),
        ("identifier", pa.string()),
        ("annotator_kind", pa.string()),
        ("label", pa.string()),
        ("score", pa.float64()),
        ("explanation", pa.string()),
        ("metadata", pa.string()),
        ("source", pa.string()),
        ("created_at", pa.int64()),
        ("updated_at", pa.int64()),
    ]
)


def annotation_rows(annotations: Iterable[Annotation], first_arrival: int) -> pa.Table:
    """Of annotations with one id, the last is kept."""
    latest = {annotation.id: annotation for annotation in annotations}
    rows = [
        msgspec.structs.asdict(annotation)
        | {
            "id": id_,
            "metadata": msgspec.json.encode(annotation.metadata).decode(),
            "created_at": arrival,
            "updated_at": arrival,
        }
        for arrival, (id_, annotation) in enumerate(latest.items(), first_arrival)
    ]
    return pa.Table.from_pylist(rows, ANNOTATIONS)


def annotations_from(rows: pa.Table) -> list[Annotation]:
    columns = {name: rows[name].to_pylist() for name in Annotation.__struct_fields__}
    columns["metadata"] = map(msgspec.json.decode, columns["metadata"])
    return list(map(Annotation, *columns.values()))

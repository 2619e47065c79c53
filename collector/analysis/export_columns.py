"""The columns that a full export adds: signals, annotations, and whether a span repeats tokens.

They are read once for the whole export. A join for each chunk would scan the project each time.
"""

from collections import defaultdict

import pyarrow as pa

from collector.analysis.attribute_columns import Cells
from collector.analysis.selection import columns
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import TARGET_COLUMNS, Annotation, Target

# The prefixes are the filter language's names.
_PREFIXES: dict[Target, str] = {
    "span": "annotations",
    "trace": "trace_annotations",
    "session": "session_annotations",
}


class ExportColumns:
    needs = ("span_id", "trace_id", "session_id")
    """The stored columns that `cells` reads, beside `arrival`."""

    def __init__(self, finder: SpanFinder, project: str, where: Node | None) -> None:
        self._signals: dict[int, list[str]] = defaultdict(list)
        query = Query(project, where, columns("arrival", "signal_name"), each_signal=True)
        for arrival, name in zip(*finder.select(query).to_pydict().values(), strict=True):
            self._signals[arrival].append(name)
        query = Query(project, all_of(where, expr("repeats_usage")), columns("arrival"))
        self._repeats = set(finder.select(query)["arrival"].to_pylist())
        # Of several with one name a person's is kept, then the latest, as in a selected column.
        self._annotations: dict[tuple[Target, str], dict[str, Annotation]] = defaultdict(dict)
        for target in _PREFIXES:
            found = finder.annotations(project, target, None)
            for annotation in sorted(
                found, key=lambda a: (a.annotator_kind == "HUMAN", a.updated_at)
            ):
                self._annotations[target, annotation.target_id][annotation.name] = annotation

    def cells(self, rows: pa.Table) -> dict[str, Cells]:
        cells: dict[str, Cells] = defaultdict(dict)
        for row, arrival in enumerate(rows["arrival"].to_pylist()):
            cells["repeats_usage"][row] = arrival in self._repeats
            if arrival in self._signals:
                cells["signals"][row] = ",".join(sorted(self._signals[arrival]))
        for target, prefix in _PREFIXES.items() if self._annotations else ():
            for row, target_id in enumerate(rows[TARGET_COLUMNS[target]].to_pylist()):
                for name, annotation in self._annotations.get((target, target_id), {}).items():
                    for part in ("label", "score", "explanation"):
                        if (value := getattr(annotation, part)) is not None:
                            cells[f"{prefix}.{name}.{part}"][row] = value
        return dict(cells)

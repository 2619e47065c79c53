"""A custom mapping: keys whose values come from paths in the filter language."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from openinference.semconv.trace import SpanAttributes as Key

from collector.model.attribute_tree import PathReader
from collector.model.chat.flat import Record
from collector.model.span import Span
from collector.query.language.parse import attribute_path, reads_annotations
from collector.query.language.tree import Node, Type
from curation.promotion.mapping import Side, payload

_PAYLOADS: dict[str, Side] = {Key.INPUT_VALUE: "input", Key.OUTPUT_VALUE: "output"}


class Fields:
    """Reads the values of a custom mapping.

    Attributes are read from the span, to keep their types. The store computes the rest.
    """

    def __init__(self, section: str, nodes: Mapping[str, Node]) -> None:
        self.columns: dict[str, Node] = {}
        """What to fetch beside each span."""
        self.labels = {key for key, node in nodes.items() if reads_annotations(node)}
        """The keys that hold someone's judgement, as opposed to what the span did."""
        self.unseen = set(nodes)
        """The keys that have had no value in any span so far, as with a mistyped path."""
        self._sources: dict[str, str | tuple[Side] | PathReader] = {}
        for number, (key, node) in enumerate(nodes.items()):
            path = attribute_path(node)
            if path is None:
                self._sources[key] = column = f"{section}_field_{number}"
                self.columns[column] = node
            elif side := _PAYLOADS.get(".".join(map(str, path))):
                self._sources[key] = (side,)
            else:
                self._sources[key] = PathReader(path)

    def __bool__(self) -> bool:
        return bool(self._sources)

    def read(self, span: Span, computed: Mapping[str, Any]) -> Record:
        values: Record = {}
        for key, source in self._sources.items():
            if isinstance(source, str):
                value, is_time = computed[source], self.columns[source].type is Type.TIME
                values[key] = _iso_time(value) if is_time and value is not None else value
            elif isinstance(source, PathReader):
                needed = {name: v for name, v in span.attributes.items() if source.needs(name)}
                values[key] = source.read(needed)
            else:
                values[key] = payload(span, *source)
        if self.unseen:
            self.unseen = {key for key in self.unseen if values[key] is None}
        return values


def _iso_time(nanoseconds: int) -> str:
    return f"{np.datetime64(nanoseconds // 1000, 'us')}+00:00"

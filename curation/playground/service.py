"""The playground service."""

from collections.abc import Callable

from collector.store.finder import SpanFinder
from curation.experiments.service import Experiments
from curation.playground.settings import PlaygroundSettings
from curation.prompts.service import Prompts

ExportSpans = Callable[[bytes], object]
"""Stores one serialized OTLP export request, and returns once it is durable."""


class Playground:
    def __init__(
        self,
        settings: PlaygroundSettings,
        prompts: Prompts,
        experiments: Experiments,
        finder: SpanFinder,
        export_spans: ExportSpans,
    ) -> None:
        self._settings = settings

    def stop(self) -> None:
        pass

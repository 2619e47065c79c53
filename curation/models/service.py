"""The model service, which the playground and judges share."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from collector.errors import UnavailableError
from collector.model.span import Span
from curation.models.client import ModelClient
from curation.models.completion import Completion
from curation.models.providers import Providers
from curation.models.settings import ModelSettings
from curation.models.tracing import export_request

ExportSpans = Callable[[bytes], object]
"""Stores one serialized OTLP export request, and returns once it is durable."""

_EXPORT_WAITS_S = (1, 2)


class Models:
    def __init__(self, settings: ModelSettings, export_spans: ExportSpans) -> None:
        self.providers = Providers(settings)
        self._settings, self._export_spans = settings, export_spans

    def connect(self, provider: str) -> ModelClient:
        """The client belongs to the event loop that first uses it. Close it there."""
        return ModelClient(self.providers.get(provider), self._settings)

    def store_span(
        self,
        call: Completion,
        project: str,
        name: str,
        metadata: Mapping[str, Any],
        original: Span | None = None,
    ) -> None:
        """Stores a finished call as a span, linked to the `original` that it was about."""
        request = export_request(call, project, name, metadata, original)
        for wait in _EXPORT_WAITS_S:
            try:
                self._export_spans(request)
                return
            except UnavailableError:
                time.sleep(wait)
        self._export_spans(request)

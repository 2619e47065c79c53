"""`Client.topics`: spans grouped by what their questions mean."""

from collections.abc import Iterator
from typing import Unpack

import msgspec

from curation.contract.topics import DEFAULT_SAMPLE, EmbeddingProgress, TopicReport
from spanmill.client.connection import Connection
from spanmill.client.selection import Window, project_path, times


class Topics:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def group(
        self,
        project: str,
        where: str = "",
        *,
        dataset: str | None = None,
        sample: int = DEFAULT_SAMPLE,
        **window: Unpack[Window],
    ) -> TopicReport:
        """Each topic has its size, its failure rate, and how much of it `dataset` covers."""
        body = {"where": where, "dataset": dataset, "sample": sample, **times(window)}
        report: TopicReport = self._connection.data("POST", project_path(project, "topics"), body)
        return report

    def prepare(
        self,
        project: str,
        where: str = "",
        *,
        sample: int = DEFAULT_SAMPLE,
        **window: Unpack[Window],
    ) -> Iterator[EmbeddingProgress]:
        """Does the slow part of `group`, and of a query with `like`, and yields its progress."""
        body = {"where": where, "sample": sample, **times(window)}
        with self._connection.stream("POST", project_path(project, "embeddings"), body) as response:
            for line in response.iter_lines():
                yield msgspec.json.decode(line, type=EmbeddingProgress)

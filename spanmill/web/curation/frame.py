"""What the pages of one dataset share."""

from dataclasses import dataclass
from functools import lru_cache

from fastapi import Request, Response

from collector.errors import NotFoundError
from curation.api.dataset_wire import dataset_node_id, dataset_ref, example_node_id, version_node_id
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import Dataset, Example, Ref, Version
from curation.datasets.service import Datasets
from spanmill.web.links import url
from spanmill.web.rendering import render

PENDING = ExampleSelection(review="needs_review")


@dataclass(frozen=True)
class Frame:
    dataset: Dataset
    pending: int
    """How many examples need review."""

    @property
    def id(self) -> str:
        return dataset_node_id(self.dataset.id)

    @property
    def api(self) -> str:
        return f"/v1/datasets/{self.id}"

    @property
    def seen(self) -> dict[str, str]:
        """For the body of a write: the version that the page shows."""
        return {"base_version": version_node_id(self.dataset.latest.id)}

    def url(self, page: str = "", /, **query: object) -> str:
        return url(f"/datasets/{self.id}/{page}".removesuffix("/"), **query)

    def example_url(self, example_id: int, /, **query: object) -> str:
        return self.url(f"examples/{example_node_id(example_id)}", **query)


def frame_of(datasets: Datasets, dataset: Dataset | str) -> Frame:
    """Text is an id or a name."""
    found = datasets.get(dataset_ref(dataset)) if isinstance(dataset, str) else dataset
    return Frame(found, _pending(datasets, found.latest))


def find_example(datasets: Datasets, version: Version, ref: Ref) -> tuple[Example, Version | None]:
    """The example and, if it has been deleted, the version that did that."""
    try:
        return datasets.examples.get(version, ref), None
    except NotFoundError:
        if last := datasets.history.removal(version, ref):
            before = datasets.version(version.dataset_id, f"v{last.number - 1}")
            return datasets.examples.get(before, ref), last
        raise


def missing(request: Request, frame: Frame, tab: str, error: NotFoundError) -> Response:
    """Says on the dataset's own page that a version or an example does not exist."""
    return render(request, "datasets/missing.html", 404, frame=frame, tab=tab, text=str(error))


@lru_cache(maxsize=1000)
def _pending(datasets: Datasets, version: Version) -> int:
    """Only an erasure changes a version, and that changes its count of examples, and so the key."""
    return datasets.examples.count(version, PENDING)

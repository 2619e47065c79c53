"""What the pages of one dataset share."""

from dataclasses import dataclass
from functools import lru_cache

from curation.api.dataset_wire import dataset_node_id, dataset_ref, example_node_id
from curation.datasets.examples import Selection
from curation.datasets.model import Dataset, Version
from curation.datasets.service import Datasets
from spanmill.web.links import url

PENDING = Selection(review="needs_review")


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

    def url(self, page: str = "", /, **query: object) -> str:
        return url(f"/datasets/{self.id}/{page}".removesuffix("/"), **query)

    def example_url(self, example_id: int, /, **query: object) -> str:
        return self.url(f"examples/{example_node_id(example_id)}", **query)


def frame_of(datasets: Datasets, dataset: Dataset | str) -> Frame:
    """Text is an id or a name."""
    found = datasets.get(dataset_ref(dataset)) if isinstance(dataset, str) else dataset
    return Frame(found, _pending(datasets, found.latest))


@lru_cache(maxsize=1000)
def _pending(datasets: Datasets, version: Version) -> int:
    """Only an erasure changes a version, and that changes its count of examples, and so the key."""
    return datasets.examples.count(version, PENDING)

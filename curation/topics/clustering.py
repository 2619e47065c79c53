"""Groups vectors by meaning, without being told how many groups there are."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from curation.topics.embedder import Vectors

Places = npt.NDArray[np.intp]

# Linkage takes time and memory by the square, so it sees at most this many vectors at once.
_LINKED_AT_ONCE = 4000
_RELATED = 0.5
"""The cosine above which two texts are about much the same."""
_MANY_TEXTS = 1000


def cluster(vectors: Vectors) -> list[Places]:
    """The rows of each group, the most typical first. The same vectors give the same groups."""
    labels = np.zeros(len(vectors), np.intp)
    waiting = np.random.default_rng(0).permutation(len(vectors))
    while len(waiting):
        linked, waiting = waiting[:_LINKED_AT_ONCE], waiting[_LINKED_AT_ONCE:]
        own, first = _linked(vectors[linked]), labels.max() + 1
        labels[linked] = first + own
        # The others join the nearest group. Those that fit none get the next round.
        closeness = vectors[waiting] @ centres(vectors[linked], _rows_by(own)).T
        labels[waiting] = first + closeness.argmax(axis=1)
        waiting = waiting[closeness.max(axis=1) < _RELATED]
    return [
        rows[np.argsort(-(vectors[rows] @ vectors[rows].sum(axis=0)), kind="stable")]
        for rows in _rows_by(labels)
    ]


def by_variety(vectors: Vectors) -> Places:
    """Every row, in an order whose every beginning covers as many meanings as it can.

    Each group gives its most typical row, the largest group first. Then each gives another.
    """
    turns = np.zeros(len(vectors))
    groups = sorted(cluster(vectors), key=len, reverse=True)
    for rank, rows in enumerate(groups):
        # After the most typical row come the least typical, which are most likely something else.
        turns[np.roll(rows[::-1], 1)] = np.arange(len(rows)) + rank / len(groups)
    return np.argsort(turns, kind="stable")


def centres(vectors: Vectors, groups: Sequence[Places | list[int]]) -> Vectors:
    """A vector for each group of rows."""
    return _unit(np.stack([vectors[rows].sum(axis=0) for rows in groups]))


def _linked(vectors: Vectors) -> Places:
    """Each row's group, from 0, by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(vectors) < 2:
        return np.zeros(len(vectors), np.intp)
    if len(vectors) >= _MANY_TEXTS:
        smooth, widest = _smoothed(vectors, neighbours=6), 0.3
        closeness = smooth @ smooth.T
    else:  # Among few texts, neighbours are often about something else, so they count for less.
        smooth, widest = _smoothed(vectors, neighbours=2), 0.4
        closeness = (smooth @ smooth.T + vectors @ vectors.T) / 2
    distances = squareform(np.subtract(1, closeness, out=closeness), checks=False).clip(0)
    return fcluster(linkage(distances, "average"), widest, "distance").astype(np.intp) - 1


def _smoothed(vectors: Vectors, neighbours: int) -> Vectors:
    """Moves each vector towards its nearest neighbours, which widens the gaps between groups."""
    count, smooth = min(neighbours + 1, len(vectors)), np.empty_like(vectors)
    for start in range(0, len(vectors), 500):
        closeness = vectors[start : start + 500] @ vectors.T
        nearest = np.argpartition(closeness, -count, axis=1)[:, -count:]
        weights = np.take_along_axis(closeness, nearest, axis=1)
        weights[weights < _RELATED] = 0
        smooth[start : start + 500] = np.einsum("nk,nkd->nd", weights, vectors[nearest])
    return _unit(smooth)


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)


def _rows_by(labels: Places) -> list[Places]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []

"""Routes for datasets."""

from fastapi import APIRouter

from curation.datasets.service import Datasets


def routers(datasets: Datasets) -> list[APIRouter]:
    return []

"""Routes for experiments."""

from fastapi import APIRouter

from curation.experiments.service import Experiments


def routers(experiments: Experiments) -> list[APIRouter]:
    return []

"""The pages of datasets, experiments, prompts and the playground."""

from fastapi import APIRouter

from curation.services import Services
from spanmill.web.curation import (
    compare,
    datasets,
    experiments,
    playground,
    prompts,
    review,
    rules,
    versions,
)


def routers(services: Services) -> list[APIRouter]:
    pages = datasets, versions, review, rules, experiments, compare, prompts, playground
    return [page.router(services) for page in pages]

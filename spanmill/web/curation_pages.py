"""The pages of datasets, experiments, prompts and the playground."""

from fastapi import APIRouter

from spanmill.services import Services


def routers(services: Services) -> list[APIRouter]:
    return []

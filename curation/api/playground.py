"""Routes for playground."""

from fastapi import APIRouter

from curation.playground.service import Playground


def routers(playground: Playground) -> list[APIRouter]:
    return []

"""Routes for prompts."""

from fastapi import APIRouter

from curation.prompts.service import Prompts


def routers(prompts: Prompts) -> list[APIRouter]:
    return []

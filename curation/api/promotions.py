"""Routes for promotions."""

from fastapi import APIRouter

from curation.promotion.promoter import Promoter
from curation.promotion.rules import Rules


def routers(promoter: Promoter, rules: Rules) -> list[APIRouter]:
    return []

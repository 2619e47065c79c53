"""Routes for promotions."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from msgspec import Raw

from collector.api.wire import Json, one
from curation.api.dataset_wire import dataset_node_id, source_json, version_node_id
from curation.api.rules import rule_router
from curation.contract.promotions import Promotion
from curation.datasets.admission import Candidate
from curation.promotion.promoter import Promoter
from curation.promotion.report import Report
from curation.rules.service import Rules

_LISTED_SPANS = 100


def routers(promoter: Promoter, rules: Rules) -> list[APIRouter]:
    router = APIRouter(tags=["promotions"])

    @router.post("/v1/promotions")
    def promote(promotion: Promotion) -> Json:
        """Turn the matching spans into examples, as one version of the dataset."""
        return one(report_json(promoter.promote(promotion), promotion))

    return [router, rule_router(rules)]


def report_json(report: Report, promotion: Promotion) -> dict[str, Any]:
    version = report.version
    return {
        "dataset": promotion.dataset,
        "dataset_id": version and dataset_node_id(version.dataset_id),
        "version_id": version and version_node_id(version.id),
        "version_number": version and version.number,
        "example_count": version.example_count if version else 0,
        "dry_run": promotion.dry_run,
        **asdict(report.counts),
        "needs_review": report.needs_review,
        "masked": report.masked.total(),
        "masked_by_kind": dict(report.masked),
        "truncated": len(report.truncated),
        "truncated_span_ids": report.truncated[:_LISTED_SPANS],
        "warnings": report.warnings,
        "examples": [_example_json(added) for added in report.added[: promotion.preview]],
    }


def _example_json(candidate: Candidate) -> dict[str, Any]:
    content = candidate.content
    return {
        "id": content.key,
        "input": Raw(content.input_json),
        "output": Raw(content.output_json),
        "metadata": Raw(content.metadata_json),
        "splits": content.splits,
        "review": content.review,
        "source": source_json(candidate.link),
    }

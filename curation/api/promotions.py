"""Routes for promotions."""

from fastapi import APIRouter

from collector.api.author import Author
from collector.api.wire import Json, one
from collector.contract.base import One
from curation.api.dataset_wire import dataset_node_id, source_json, version_node_id
from curation.api.rules import rule_router
from curation.contract.promotions import PromotedExample, Promotion, PromotionResult
from curation.datasets.admission import Candidate
from curation.promotion.promoter import Promoter
from curation.promotion.report import PromotionReport
from curation.rules.service import Rules

_LISTED_SPANS = 100


def routers(promoter: Promoter, rules: Rules) -> list[APIRouter]:
    router = APIRouter(tags=["promotions"])

    @router.post("/v1/promotions")
    def promote(promotion: Promotion, author: Author) -> Json[One[PromotionResult]]:
        """Turn the matching spans into examples, as one version of the dataset."""
        return one(report_json(promoter.promote(promotion, author), promotion))

    return [router, rule_router(rules)]


def report_json(report: PromotionReport, promotion: Promotion) -> PromotionResult:
    admission, version = report.admission, report.admission.version
    return {
        "dataset": promotion.dataset,
        "dataset_id": dataset_node_id(version.dataset_id) if version else None,
        "version_id": version_node_id(version.id) if version else None,
        "version_number": version.number if version else None,
        "example_count": version.example_count if version else 0,
        "dry_run": promotion.dry_run,
        **report.counts,
        "needs_review": report.needs_review,
        "unreviewed": admission.unreviewed,
        "updated": admission.updated,
        "sent_to_review": admission.sent_to_review,
        "masked": report.masked.total(),
        "masked_by_kind": dict(report.masked),
        "truncated": len(report.truncated),
        "truncated_span_ids": report.truncated[:_LISTED_SPANS],
        "groups": report.groups,
        "warnings": report.warnings,
        "examples": list(map(_example_json, admission.added)),
    }


def _example_json(candidate: Candidate) -> PromotedExample:
    content = candidate.content
    return {
        "id": content.key,
        "input": content.input,
        "output": content.output,
        "metadata": content.metadata,
        "splits": list(content.splits),
        "review": content.review,
        "source": source_json(candidate.link),
    }

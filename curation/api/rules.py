"""Routes for rules."""

from typing import Annotated, Any, cast

from fastapi import APIRouter, Body, Query
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from collector.api.wire import Json, iso_time, one, page
from collector.contract.base import One, Page
from curation.api.dataset_wire import dataset_node_id, version_node_id
from curation.contract.promotions import RuleDefinition
from curation.contract.rules import RuleInfo, RuleRun
from curation.rules.records import Rule, Run
from curation.rules.service import Rules


def rule_router(rules: Rules) -> APIRouter:
    router = APIRouter(tags=["rules"])

    def rule_info(rule: Rule, lag: float) -> RuleInfo:
        state = {
            "dataset_id": dataset_node_id(rule.dataset_id),
            "status": rule.status,
            "error": rule.error,
            "warnings": rules.warnings(rule),
            "from_config": rule.origin == "config",
            "added": rule.added,
            "missed": rule.missed,
            "lag_seconds": lag,
            "created_at": iso_time(rule.created_at),
            "last_added_at": rule.last_added_at and iso_time(rule.last_added_at),
        }
        return cast(RuleInfo, rule.definition.model_dump() | state)

    def reply(rule: Rule) -> Json[One[RuleInfo]]:
        """The counts are read after the lag, so that they hold all that the lag vouches for."""
        lag = rules.lag(rule)
        return one(rule_info(rules.get(rule.name), lag))

    @router.get("/v1/rules")
    def list_rules() -> Json[Page[list[RuleInfo]]]:
        lags = rules.lags()
        return page([rule_info(rule, lags.get(rule.name, 0)) for rule in rules.all()])

    @router.post("/v1/rules")
    def create_rule(definition: RuleDefinition) -> Json[One[RuleInfo]]:
        """From now on, add each span that matches to the dataset."""
        return reply(rules.create(definition))

    @router.get("/v1/rules/{name:path}")
    def get_rule(name: str) -> Json[One[RuleInfo]]:
        return reply(rules.get(name))

    @router.patch("/v1/rules/{name:path}")
    def update_rule(name: str, changes: Annotated[dict[str, Any], Body()]) -> Json[One[RuleInfo]]:
        """The body holds the fields to change."""
        try:
            return reply(rules.update(name, changes))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error

    @router.delete("/v1/rules/{name:path}", status_code=204)
    def delete_rule(name: str) -> None:
        rules.delete(name)

    @router.post("/v1/rules/{name:path}/pause")
    def pause_rule(name: str) -> Json[One[RuleInfo]]:
        return reply(rules.pause(name))

    @router.post("/v1/rules/{name:path}/resume")
    def resume_rule(name: str) -> Json[One[RuleInfo]]:
        return reply(rules.resume(name))

    @router.get("/v1/rule_runs")
    def rule_history(
        rule: str,
        cursor: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Json[Page[list[RuleRun]]]:
        """The rounds in which a rule changed its dataset, newest first."""
        runs = rules.history(rule, cursor, limit + 1)
        next_cursor = str(runs[limit - 1].id) if len(runs) > limit else None
        return page([_run_json(run) for run in runs[:limit]], next_cursor)

    return router


def _run_json(run: Run) -> RuleRun:
    return {
        "at": iso_time(run.at),
        "version_id": version_node_id(run.version_id),
        "version_number": run.version_number,
        **run.counts,
        "needs_review": run.needs_review,
        "masked": run.masked,
        "truncated": run.truncated,
        "example_ids": run.example_keys,
    }

"""Routes for judges."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from curation.contract.judges import (
    JudgeChanges,
    JudgeCheck,
    JudgeCheckRequest,
    JudgeDefinition,
    JudgeInfo,
    JudgeLabel,
    JudgePreview,
    JudgePreviewRequest,
    JudgeVerdict,
)
from curation.judges.service import Judges


def judge_router(judges: Judges) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["judges"])

    @router.get("/judges")
    def list_judges(project: str | None = None) -> Json[Page[list[JudgeInfo]]]:
        return page(judges.all(project))

    @router.post("/judges")
    def create_judge(definition: JudgeDefinition) -> Json[One[JudgeInfo]]:
        """From now on, ask a model about each complete span that matches."""
        return one(judges.create(definition))

    @router.post("/judge_previews")
    def preview_judge(body: JudgePreviewRequest) -> Json[One[JudgePreview]]:
        """A dry run: verdicts on the newest matches, and the likely cost. It stores nothing."""
        return one(judges.preview(body))

    @router.get("/judges/{name}")
    def get_judge(name: str) -> Json[One[JudgeInfo]]:
        return one(judges.get(name))

    @router.patch("/judges/{name}")
    def update_judge(name: str, changes: Annotated[JudgeChanges, Body()]) -> Json[One[JudgeInfo]]:
        """The body holds the fields to change. `backfill` has the stored spans judged again."""
        try:
            return one(judges.update(name, changes))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error

    @router.delete("/judges/{name}", status_code=204)
    def delete_judge(name: str) -> None:
        """Its verdicts stay on their spans."""
        judges.delete(name)

    @router.post("/judges/{name}/pause")
    def pause_judge(name: str) -> Json[One[JudgeInfo]]:
        return one(judges.pause(name))

    @router.post("/judges/{name}/resume")
    def resume_judge(name: str) -> Json[One[JudgeInfo]]:
        """It also tries again on the spans that it gave up on."""
        return one(judges.resume(name))

    @router.get("/judges/{name}/verdicts")
    def list_judge_verdicts(
        name: str, label: JudgeLabel | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 20
    ) -> Json[Page[list[JudgeVerdict]]]:
        """Those on the newest spans."""
        return page(judges.verdicts(name, label, limit))

    @router.post("/judges/{name}/check")
    def check_judge(name: str, body: JudgeCheckRequest) -> Json[One[JudgeCheck]]:
        """Run the judge over spans that people labelled, and say how well it agrees with them."""
        return one(judges.check(name, body))

    @router.get("/judges/{name}/check")
    def get_judge_check(name: str) -> Json[One[JudgeCheck]]:
        """The latest check."""
        return one(judges.last_check(name))

    return router

"""A project's judges, and one judge with its check and its verdicts."""

from typing import Any

from fastapi import APIRouter, Request, Response

from curation.contract.judges import JudgeOptions, JudgePreviewRequest
from curation.judges.verdicts import verdict_filter
from curation.services import Services
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.scope import PROJECT, ProjectName

_OFFERED_PROMPTS = 200
_SHOWN_VERDICTS = 20


def router(services: Services) -> APIRouter:
    pages, judges = page_router(), services.judges

    def choices() -> dict[str, Any]:
        return {
            "providers": [each for each in services.playground.providers() if not each["problem"]],
            "prompts": services.prompts.search(limit=_OFFERED_PROMPTS),
        }

    @pages.get(f"{PROJECT}/judges")
    def list_judges(request: Request, project: ProjectName, where: str = "") -> Response:
        if not (found := judges.all(project)):
            services.finder.project(project)
        defaults = {name: field.default for name, field in JudgeOptions.model_fields.items()}
        blank = defaults | {"where": where or defaults["where"]}
        return render(
            request, "judges/list.html", project=project, judges=found, blank=blank, **choices()
        )

    @pages.post("/judges/preview")
    def preview_judge(request: Request, body: JudgePreviewRequest) -> Response:
        preview = judges.preview(body)
        return render(request, "judges/preview.html", project=body.project, preview=preview)

    @pages.get("/judges/{name}")
    def show_judge(request: Request, name: str) -> Response:
        judge = judges.get(name)
        return render(
            request,
            "judges/judge.html",
            judge=judge,
            project=judge["project"],
            check=judges.last_check(name) if judge["check"] else None,
            failures=judges.verdicts(name, "fail", _SHOWN_VERDICTS),
            filter_of=lambda label: verdict_filter(name, label),
            **choices(),
        )

    return pages

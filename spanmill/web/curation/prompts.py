"""The list of prompts, and one prompt's versions."""

from fastapi import APIRouter, Request, Response

from curation.prompts.diff import diff
from curation.services import Services
from spanmill.web.curation.paging import Position, by_cursor, by_offset
from spanmill.web.rendering import page_router, render

_PROMPTS_PER_PAGE = 50
_VERSIONS_PER_PAGE = 15


def router(services: Services) -> APIRouter:
    pages, prompts = page_router(), services.prompts

    @pages.get("/prompts")
    def list_prompts(request: Request, search: str = "", cursor: str = "") -> Response:
        found = prompts.search(search, cursor, _PROMPTS_PER_PAGE + 1)
        shown = found[:_PROMPTS_PER_PAGE]
        pager = by_cursor(request, len(found) > len(shown) and shown[-1].name)
        return render(request, "prompts/list.html", prompts=shown, search=search, pager=pager)

    @pages.get("/prompts/{name}")
    def show_prompt(
        request: Request, name: str, version: str = "", against: str = "", offset: Position = 0
    ) -> Response:
        """`version` and `against` are numbers or tags."""
        prompt = prompts.get(name)
        shown = prompts.version(f"{name}@{version}" if version else name)
        old = prompts.version(f"{name}@{against}") if against else None
        total = prompt.version_count
        versions = prompts.versions(name, total + 1 - offset, _VERSIONS_PER_PAGE)
        return render(
            request,
            "prompts/prompt.html",
            prompt=prompt,
            shown=shown,
            old=old,
            lines=diff(old.chat, shown.chat) if old else [],
            versions=versions,
            pager=by_offset(request, offset, _VERSIONS_PER_PAGE, len(versions), total),
        )

    return pages

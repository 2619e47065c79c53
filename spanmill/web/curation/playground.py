"""The playground, and the parts of it that its script asks for."""

from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from collector.api.wire import NEEDS_READ, Json, node_id, one
from collector.model.chat.message import Message
from curation.api.dataset_wire import dataset_ref
from curation.api.experiment_wire import number_in
from curation.api.prompts import version_key
from curation.prompts.chat import Chat, CheckedMessage
from curation.prompts.templates import variables_in
from curation.services import Services
from spanmill.web.curation.diffs import marked, readable
from spanmill.web.rendering import page_router, render

_OFFERED = 200
_BLANK = Chat(messages=[Message(role="system", content=""), Message(role="user", content="")])


class Replies(BaseModel):
    message: CheckedMessage
    original: list[dict[str, Any]] = []


def router(services: Services) -> APIRouter:
    pages, playground = page_router(), services.playground

    @pages.get("/playground")
    def show_playground(
        request: Request,
        span: str = "",
        project: str = "",
        prompt: str = "",
        dataset: str = "",
        run: str = "",
    ) -> Response:
        """It starts from a dataset run's chat, or else a span's, or else a prompt's."""
        draft = playground.draft(span, project or None) if span else None
        progress = playground.runs.progress(number_in("Experiment", run)) if run else None
        version = services.prompts.version(version_key(prompt)) if prompt else None
        plan = playground.runs.plan(progress.experiment.id) if progress else None
        origin = plan or draft or version
        chat, providers = origin.chat if origin else _BLANK, playground.providers()
        for_script = {
            "chat": chat.plain(),
            "providers": providers,
            "prompt": version and node_id("PromptVersion", version.id),
            "source": draft and {"span_id": draft.span.span_id, "project": draft.span.project},
            "variables": draft.variables if draft else {},
            "original": draft.reply if draft else [],
        }
        return render(
            request,
            "playground/playground.html",
            start=msgspec.json.encode(for_script).decode(),
            chat=chat,
            draft=draft,
            prompt=version,
            progress=progress,
            providers=providers,
            prompts=services.prompts.search(limit=_OFFERED),
            datasets=services.datasets.page(limit=_OFFERED),
            dataset=services.datasets.get(dataset_ref(dataset)) if dataset else None,
        )

    @pages.post("/playground/variables", openapi_extra=NEEDS_READ)
    def find_variables(chat: Chat) -> Json:
        return one(variables_in(chat.messages, chat.template_format))

    @pages.post("/playground/reply", openapi_extra=NEEDS_READ)
    def show_reply(request: Request, replies: Replies) -> Response:
        message, original = replies.message.plain(), replies.original
        pieces = marked(readable(original), readable([message])) if original else []
        return render(request, "playground/reply.html", message=message, pieces=pieces)

    @pages.get("/playground/runs/{experiment}")
    def show_progress(request: Request, experiment: str) -> Response:
        progress = playground.runs.progress(number_in("Experiment", experiment))
        stopped = progress.state != "running"
        return render(
            request,
            "playground/progress.html",
            progress=progress,
            scores=playground.runs.scores(progress) if stopped else {},
            failure=playground.runs.first_failure(progress) if stopped else None,
        )

    return pages

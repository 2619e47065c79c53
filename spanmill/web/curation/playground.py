"""The playground, and the parts of it that its script asks for."""

from contextlib import suppress
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from collector.api.wire import NEEDS_READ, Json, node_id, one
from collector.contract.base import One
from collector.errors import NotFoundError
from collector.model.chat.message import Message
from curation.api.dataset_wire import dataset_node_id, dataset_ref
from curation.api.experiment_wire import number_in
from curation.api.prompts import version_key
from curation.models.chat import Chat, CheckedMessage
from curation.prompts.templates import variables_in
from curation.services import Services
from spanmill.web.curation.diffs import marked, readable
from spanmill.web.rendering import page_router, render

_OFFERED = 200
_BLANK = Chat(messages=[Message(role="system", content=""), Message(role="user", content="")])


class RepliesToShow(BaseModel):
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
        """It starts from a dataset run's chat, or else a prompt's, or else a span's."""
        progress = playground.runs.progress(number_in("Experiment", run)) if run else None
        plan = playground.runs.plan(progress.experiment.id) if progress else None
        source = version = None
        # A run has its own copy of the chat, and outlives the prompt and span that it came from.
        with suppress(*[NotFoundError] * bool(run)):
            version = services.prompts.version(version_key(prompt)) if prompt else None
        with suppress(*[NotFoundError] * bool(run or prompt)):
            source = playground.recorded_call(span, project or None) if span else None
        origin = plan or version or source
        chat, providers = origin.chat if origin else _BLANK, playground.providers()
        if progress:
            dataset = dataset_node_id(progress.experiment.dataset_id)
        for_script = {
            "chat": chat.plain(),
            "providers": providers,
            "prompt": version and node_id("PromptVersion", version.id),
            "edited": bool(plan and version and playground.is_edited(version, chat)),
            "source": source and {"span_id": source.span.span_id, "project": source.span.project},
            "variables": source.details["variables"] if source else {},
            "original": source.details["reply"] if source else [],
            "run": None,
        }
        if plan and progress:
            for_script["run"] = plan.model_dump(exclude={"chat"}) | {
                "splits": progress.experiment.splits,
                "repetitions": progress.experiment.repetitions,
            }
        return render(
            request,
            "playground/playground.html",
            start=msgspec.json.encode(for_script).decode(),
            chat=chat,
            source=source,
            prompt=version,
            progress=progress,
            providers=providers,
            prompts=services.prompts.search(limit=_OFFERED),
            datasets=services.datasets.page(limit=_OFFERED),
            dataset=services.datasets.get(dataset_ref(dataset)) if dataset else None,
        )

    @pages.post("/playground/variables", openapi_extra=NEEDS_READ)
    def find_variables(chat: Chat) -> Json[One[list[str]]]:
        return one(variables_in(chat.messages, chat.template_format))

    @pages.post("/playground/reply", openapi_extra=NEEDS_READ)
    def show_reply(request: Request, replies: RepliesToShow) -> Response:
        message, original = replies.message.plain(), replies.original
        pieces = marked(readable(original), readable([message])) if original else []
        return render(request, "playground/reply.html", message=message, pieces=pieces)

    @pages.get("/playground/runs/{experiment}")
    def show_progress(request: Request, experiment: str, scores: bool = True) -> Response:
        progress = playground.runs.progress(number_in("Experiment", experiment))
        return render(request, "playground/progress.html", progress=progress, with_scores=scores)

    return pages

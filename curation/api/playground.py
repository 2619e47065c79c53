"""Routes for the playground."""

from collections.abc import AsyncIterator
from contextlib import aclosing

import msgspec
from fastapi import APIRouter
from starlette.responses import StreamingResponse

from collector.api.wire import Json, one, page, replies_with
from collector.contract.base import One, Page
from curation.api.dataset_wire import dataset_ref, version_ref
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import experiment_json
from curation.api.phoenix.prompt_versions import prompt_version_json
from curation.api.prompts import version_key
from curation.contract.playground import (
    DatasetRun,
    DatasetRunRequest,
    ProviderInfo,
    ReplayRequest,
    SpanChat,
)
from curation.contract.prompts import ChatToSave, PromptVersion
from curation.models.chat import checked_chat
from curation.playground.runs import RunProgress
from curation.playground.service import Playground
from curation.prompts.model import StoredPromptVersion


def routers(playground: Playground) -> list[APIRouter]:
    router = APIRouter(prefix="/v1/playground", tags=["playground"])
    runs = playground.runs

    def prompt_version(reference: str | None) -> StoredPromptVersion | None:
        return None if reference is None else playground.prompts.version(version_key(reference))

    def experiment_id(reference: str) -> int:
        return resolve(runs.experiments, [reference], None)[0].id

    def progress_reply(progress: RunProgress, status: int = 200) -> Json[One[DatasetRun]]:
        return one({**experiment_json(progress.experiment), **progress.status}, status)

    @router.get("/providers")
    def list_providers() -> Json[Page[list[ProviderInfo]]]:
        return page(playground.providers())

    @router.get("/spans/{span_id}")
    def get_span_draft(span_id: str, project: str | None = None) -> Json[One[SpanChat]]:
        """An LLM span's call as a chat to edit, with the reply that it got."""
        return one(playground.recorded_call(span_id, project).details)

    @router.post("/replays", **replies_with("text/event-stream"))
    def replay(body: ReplayRequest) -> StreamingResponse:
        """Server-sent events: start; text, thinking, tool_call and retry; then done or error."""
        events = playground.replay(body, prompt_version(body.prompt))

        async def lines() -> AsyncIterator[bytes]:
            async with aclosing(events):
                async for event in events:
                    yield b"data: " + msgspec.json.encode(event) + b"\n\n"

        unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
        return StreamingResponse(lines(), media_type="text/event-stream", headers=unbuffered)

    @router.post("/prompts")
    def save_chat_as_prompt(body: ChatToSave) -> Json[One[PromptVersion]]:
        saved = playground.save(body.name, checked_chat(body.chat), body.description, body.tags)
        return one(prompt_version_json(saved))

    @router.post("/runs", status_code=202)
    def start_run(body: DatasetRunRequest) -> Json[One[DatasetRun]]:
        """Run a prompt over a dataset in the background, as an experiment."""
        dataset, version = dataset_ref(body.dataset), version_ref(body.version)
        started = runs.start(dataset, version, prompt_version(body.prompt), body)
        return progress_reply(started, 202)

    @router.post("/runs/{experiment:path}/cancel")
    def cancel_run(experiment: str) -> Json[One[DatasetRun]]:
        return progress_reply(runs.cancel(experiment_id(experiment)))

    @router.post("/runs/{experiment:path}/resume", status_code=202)
    def resume_run(experiment: str) -> Json[One[DatasetRun]]:
        return progress_reply(runs.resume(experiment_id(experiment)), 202)

    @router.get("/runs/{experiment:path}")
    def get_run(experiment: str) -> Json[One[DatasetRun]]:
        return progress_reply(runs.progress(experiment_id(experiment)))

    return [router]

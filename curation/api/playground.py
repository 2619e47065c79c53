"""Routes for the playground."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

import msgspec
from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.responses import StreamingResponse

from collector.api.wire import Json, one, page, replies_with
from curation.api.dataset_wire import dataset_ref, version_ref
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import experiment_json
from curation.api.prompt_wire import version_out
from curation.api.prompts import version_key
from curation.playground.drafts import Edits
from curation.playground.plan import RunOptions
from curation.playground.runs import Progress
from curation.playground.service import Playground
from curation.prompts.chat import Chat
from curation.prompts.service import Version


class Replay(Edits):
    span_id: str | None = None
    project: str | None = None
    prompt: str | None = None
    variables: dict[str, Any] = Field(default_factory=dict)


class NewRun(Edits, RunOptions):
    dataset: str
    version: str | None = None
    prompt: str | None = None


class SavedChat(BaseModel, extra="forbid"):
    name: str
    chat: Chat
    description: str | None = None
    tags: list[str] = []


def routers(playground: Playground) -> list[APIRouter]:
    router = APIRouter(prefix="/v1/playground", tags=["playground"])
    runs = playground.runs

    def prompt_version(reference: str | None) -> Version | None:
        return None if reference is None else playground.prompts.version(version_key(reference))

    def experiment_id(reference: str) -> int:
        return resolve(runs.experiments, [reference], None)[0].id

    def progress_reply(progress: Progress, status: int = 200) -> Json:
        # Summing up reads every run, which would make each poll slower than the last.
        stopped = progress.state != "running"
        fields = {
            "state": progress.state,
            "error": progress.error,
            "notes": progress.notes,
            "scores": runs.scores(progress) if stopped else None,
            "first_failure": runs.first_failure(progress) if stopped else None,
        }
        return one({**experiment_json(progress.experiment), **fields}, status)

    @router.get("/providers")
    def list_providers() -> Json:
        return page(playground.providers())

    @router.get("/spans/{span_id}")
    def get_span_draft(span_id: str, project: str | None = None) -> Json:
        """An LLM span's call as a chat to edit, with the reply that it got."""
        draft = playground.draft(span_id, project)
        span = {key: getattr(draft.span, key) for key in ("project", "trace_id", "span_id")}
        rest = {"reply": draft.reply, "variables": draft.variables, "notes": draft.notes}
        return one({**span, "chat": draft.chat.plain(), **rest})

    @router.post("/replays", **replies_with("text/event-stream"))
    def replay(body: Replay) -> StreamingResponse:
        """Server-sent events: start, then text, thinking and tool_call, then done or error."""
        msgspec.json.encode(body.model_dump())  # Half a character must fail before the stream.
        draft = None if body.span_id is None else playground.draft(body.span_id, body.project)
        events = playground.replay(body, draft, prompt_version(body.prompt), body.variables)

        async def lines() -> AsyncIterator[bytes]:
            async with aclosing(events):
                async for event in events:
                    yield b"data: " + msgspec.json.encode(event) + b"\n\n"

        unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
        return StreamingResponse(lines(), media_type="text/event-stream", headers=unbuffered)

    @router.post("/prompts")
    def save_chat_as_prompt(body: SavedChat) -> Json:
        return one(version_out(playground.save(body.name, body.chat, body.description, body.tags)))

    @router.post("/runs", status_code=202)
    def start_run(body: NewRun) -> Json:
        """Run a prompt over a dataset in the background, as an experiment."""
        dataset, version = dataset_ref(body.dataset), version_ref(body.version)
        started = runs.start(dataset, version, prompt_version(body.prompt), body, body)
        return progress_reply(started, 202)

    @router.post("/runs/{experiment:path}/cancel")
    def cancel_run(experiment: str) -> Json:
        return progress_reply(runs.cancel(experiment_id(experiment)))

    @router.post("/runs/{experiment:path}/resume", status_code=202)
    def resume_run(experiment: str) -> Json:
        return progress_reply(runs.resume(experiment_id(experiment)), 202)

    @router.get("/runs/{experiment:path}")
    def get_run(experiment: str) -> Json:
        return progress_reply(runs.progress(experiment_id(experiment)))

    return [router]

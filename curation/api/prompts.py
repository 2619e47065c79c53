"""Routes for prompts. A version is named by its id, or as `name`, `name@tag` or `name@number`."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from collector.api.wire import Json, node_number, one, page
from collector.errors import not_found
from curation.api.prompt_wire import VersionBody, prompt_out, tag_out, version_out
from curation.prompts.diff import diff
from curation.prompts.service import Prompts

Limit = Annotated[int, Query(ge=1, le=1000)]


class PromptChanges(BaseModel, extra="forbid"):
    description: str | None = None
    metadata: dict[str, Any] = {}


class PromptHeader(BaseModel):
    name: str
    description: str | None = None
    metadata: dict[str, Any] | None = None


class NewPrompt(BaseModel):
    prompt: PromptHeader
    version: VersionBody


class NewTag(BaseModel):
    name: str
    description: str | None = None


class NewVersion(BaseModel):
    version: VersionBody
    tags: list[NewTag] = []


def version_key(text: str) -> int | str:
    return node_number("PromptVersion", text) or text


def _prompt_key(text: str) -> int | str:
    return node_number("Prompt", text) or text


def routers(prompts: Prompts) -> list[APIRouter]:
    return [_prompt_routes(prompts), _version_routes(prompts)]


def _prompt_routes(prompts: Prompts) -> APIRouter:
    router = APIRouter(prefix="/v1/prompts", tags=["prompts"])

    @router.get("")
    def list_prompts(search: str = "", cursor: str = "", limit: Limit = 100) -> Json:
        found = prompts.search(search, cursor, limit + 1)
        following = found[limit - 1].name if len(found) > limit else None
        return page([prompt_out(prompt) for prompt in found[:limit]], following)

    @router.post("")
    def create_prompt(body: NewPrompt) -> Json:
        """A name that exists gains a version, and keeps its description and metadata."""
        saved = prompts.save(
            body.prompt.name,
            body.version.chat(),
            body.version.model_provider,
            body.version.description,
            prompt_description=body.prompt.description,
            prompt_metadata=body.prompt.metadata,
        )
        return one(version_out(saved))

    @router.get("/{prompt}")
    def get_prompt(prompt: str) -> Json:
        return one(prompt_out(prompts.get(_prompt_key(prompt))))

    @router.patch("/{prompt}")
    def update_prompt(prompt: str, body: PromptChanges) -> Json:
        changes = body.model_dump(exclude_unset=True)
        return one(prompt_out(prompts.update(_prompt_key(prompt), changes)))

    @router.delete("/{prompt}", status_code=204)
    def delete_prompt(prompt: str) -> Response:
        prompts.delete(_prompt_key(prompt))
        return Response(status_code=204)

    @router.get("/{prompt}/versions")
    def list_prompt_versions(
        prompt: str, cursor: Annotated[int | None, Query(ge=1, lt=2**63)] = None, limit: Limit = 100
    ) -> Json:
        found = prompts.versions(_prompt_key(prompt), cursor, limit)
        following = str(found[-1].number) if found and found[-1].number > 1 else None
        return page([version_out(version) for version in found], following)

    @router.post("/{prompt}/versions")
    def create_prompt_version(prompt: str, body: NewVersion) -> Json:
        saved = prompts.save(
            prompts.get(_prompt_key(prompt)).name,
            body.version.chat(),
            body.version.model_provider,
            body.version.description,
            {tag.name: tag.description for tag in body.tags},
        )
        return one(version_out(saved))

    @router.get("/{prompt}/latest")
    def get_latest_prompt_version(prompt: str) -> Json:
        found = prompts.get(_prompt_key(prompt))
        return one(version_out(prompts.numbered(found, found.version_count)))

    @router.get("/{prompt}/tags/{tag}")
    def get_tagged_prompt_version(prompt: str, tag: str) -> Json:
        return one(version_out(prompts.tagged(prompts.get(_prompt_key(prompt)), tag)))

    @router.delete("/{prompt}/tags/{tag}", status_code=204)
    def delete_prompt_tag(prompt: str, tag: str) -> Response:
        prompts.untag(_prompt_key(prompt), tag)
        return Response(status_code=204)

    return router


def _version_routes(prompts: Prompts) -> APIRouter:
    router = APIRouter(prefix="/v1/prompt_versions/{version}", tags=["prompts"])

    @router.get("")
    def get_prompt_version(version: str) -> Json:
        return one(version_out(prompts.version(version_key(version))))

    @router.get("/diff")
    def diff_prompt_versions(version: str, against: str | None = None) -> Json:
        """What changed since `against`, which defaults to the version before this one."""
        new = prompts.version(version_key(version))
        old = prompts.version(version_key(against or f"{new.prompt}@{max(1, new.number - 1)}"))
        return one({"old": old.label, "new": new.label, "lines": diff(old.chat, new.chat)})

    @router.get("/tags")
    def list_prompt_version_tags(version: str) -> Json:
        return page([tag_out(tag) for tag in prompts.version(version_key(version)).tags])

    @router.post("/tags", status_code=204)
    def tag_prompt_version(version: str, body: NewTag) -> Response:
        """The tag moves off the prompt's other versions."""
        prompts.tag(version_key(version), body.name, body.description)
        return Response(status_code=204)

    @router.delete("/tags/{tag}", status_code=204)
    def untag_prompt_version(version: str, tag: str) -> Response:
        found = prompts.version(version_key(version))
        if tag not in (names := [known.name for known in found.tags]):
            raise not_found(f"tag on {found.label} named", tag, names)
        prompts.untag(found.prompt, tag)
        return Response(status_code=204)

    return router

"""Routes for prompts. A version is named by its id, or as `name`, `name@tag` or `name@number`."""

from typing import Annotated

from fastapi import APIRouter, Query

from collector.api.addressing import PageSize
from collector.api.wire import Json, iso_time, node_id, node_number, one, page
from collector.contract.base import One, Page
from collector.errors import not_found
from curation.api.phoenix.prompt_versions import NewPrompt, NewPromptVersion, prompt_version_json
from curation.contract.prompts import (
    NewPromptTag,
    Prompt,
    PromptChanges,
    PromptDiff,
    PromptTag,
    PromptVersion,
)
from curation.prompts.diff import diff
from curation.prompts.model import StoredPrompt, StoredPromptTag
from curation.prompts.service import Prompts

Limit = Annotated[int, Query(ge=1, le=1000)]


def version_key(text: str) -> int | str:
    return node_number("PromptVersion", text) or text


def _prompt_key(text: str) -> int | str:
    return node_number("Prompt", text) or text


def _prompt_json(prompt: StoredPrompt) -> Prompt:
    return {
        "id": node_id("Prompt", prompt.id),
        "name": prompt.name,
        "description": prompt.description,
        "metadata": prompt.metadata,
        "version_count": prompt.version_count,
        "model_name": prompt.model,
        "tags": {tag.name: tag.number for tag in prompt.tags},
        "updated_at": iso_time(prompt.updated_at),
    }


def _tag_json(tag: StoredPromptTag) -> PromptTag:
    tag_id = node_id("PromptVersionTag", tag.id)
    return {"id": tag_id, "name": tag.name, "description": tag.description}


def routers(prompts: Prompts) -> list[APIRouter]:
    return [_prompt_routes(prompts), _version_routes(prompts)]


def _prompt_routes(prompts: Prompts) -> APIRouter:
    router = APIRouter(prefix="/v1/prompts", tags=["prompts"])

    @router.get("")
    def list_prompts(
        search: str = "", cursor: str = "", limit: Limit = 100
    ) -> Json[Page[list[Prompt]]]:
        found = prompts.search(search, cursor, limit + 1)
        following = found[limit - 1].name if len(found) > limit else None
        return page([_prompt_json(prompt) for prompt in found[:limit]], following)

    @router.post("")
    def create_prompt(body: NewPrompt) -> Json[One[PromptVersion]]:
        """A name that exists gains a version, and keeps its description and metadata."""
        saved = prompts.save(
            body.prompt.name,
            body.version.chat(),
            body.version.model_provider,
            body.version.description,
            as_sent=body.version.content(),
            prompt_description=body.prompt.description,
            prompt_metadata=body.prompt.metadata,
        )
        return one(prompt_version_json(saved))

    @router.get("/{prompt}")
    def get_prompt(prompt: str) -> Json[One[Prompt]]:
        return one(_prompt_json(prompts.get(_prompt_key(prompt))))

    @router.patch("/{prompt}")
    def update_prompt(prompt: str, body: PromptChanges) -> Json[One[Prompt]]:
        changes = body.model_dump(exclude_unset=True)
        return one(_prompt_json(prompts.update(_prompt_key(prompt), changes)))

    @router.delete("/{prompt}", status_code=204)
    def delete_prompt(prompt: str) -> None:
        prompts.delete(_prompt_key(prompt))

    @router.get("/{prompt}/versions")
    def list_prompt_versions(
        prompt: str, cursor: Annotated[int | None, Query(ge=1, lt=2**63)] = None, limit: Limit = 100
    ) -> Json[Page[list[PromptVersion]]]:
        found = prompts.versions(_prompt_key(prompt), cursor, limit)
        following = str(found[-1].number) if found and found[-1].number > 1 else None
        return page([prompt_version_json(version) for version in found], following)

    @router.post("/{prompt}/versions")
    def create_prompt_version(prompt: str, body: NewPromptVersion) -> Json[One[PromptVersion]]:
        saved = prompts.save(
            prompts.get(_prompt_key(prompt)).name,
            body.version.chat(),
            body.version.model_provider,
            body.version.description,
            {tag.name: tag.description for tag in body.tags},
            body.version.content(),
        )
        return one(prompt_version_json(saved))

    @router.get("/{prompt}/latest")
    def get_latest_prompt_version(prompt: str) -> Json[One[PromptVersion]]:
        found = prompts.get(_prompt_key(prompt))
        return one(prompt_version_json(prompts.numbered(found, found.version_count)))

    @router.get("/{prompt}/tags/{tag}")
    def get_tagged_prompt_version(prompt: str, tag: str) -> Json[One[PromptVersion]]:
        return one(prompt_version_json(prompts.tagged(prompts.get(_prompt_key(prompt)), tag)))

    @router.delete("/{prompt}/tags/{tag}", status_code=204)
    def delete_prompt_tag(prompt: str, tag: str) -> None:
        prompts.untag(_prompt_key(prompt), tag)

    return router


def _version_routes(prompts: Prompts) -> APIRouter:
    router = APIRouter(prefix="/v1/prompt_versions/{version}", tags=["prompts"])

    @router.get("")
    def get_prompt_version(version: str) -> Json[One[PromptVersion]]:
        return one(prompt_version_json(prompts.version(version_key(version))))

    @router.get("/diff")
    def diff_prompt_versions(version: str, against: str | None = None) -> Json[One[PromptDiff]]:
        """What changed since `against`, which defaults to the version before this one."""
        new = prompts.version(version_key(version))
        old = prompts.version(version_key(against or f"{new.prompt}@{max(1, new.number - 1)}"))
        return one({"old": old.label, "new": new.label, "lines": diff(old.chat, new.chat)})

    @router.get("/tags")
    def list_prompt_version_tags(
        version: str, limit: PageSize = 100, cursor: str = ""
    ) -> Json[Page[list[PromptTag]]]:
        tags = sorted(prompts.version(version_key(version)).tags, key=lambda tag: tag.name)
        left = [tag for tag in tags if tag.name > cursor]
        return page(
            list(map(_tag_json, left[:limit])), left[limit - 1].name if left[limit:] else None
        )

    @router.post("/tags", status_code=204)
    def tag_prompt_version(version: str, body: NewPromptTag) -> None:
        """The tag moves off the prompt's other versions."""
        prompts.tag(version_key(version), body.name, body.description)

    @router.delete("/tags/{tag}", status_code=204)
    def untag_prompt_version(version: str, tag: str) -> None:
        found = prompts.version(version_key(version))
        if tag not in (names := [known.name for known in found.tags]):
            raise not_found(f"tag on {found.label} named", tag, names)
        prompts.untag(found.prompt, tag)

    return router

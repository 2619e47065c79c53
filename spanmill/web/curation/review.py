"""Reviewing examples one at a time."""

from dataclasses import dataclass, replace
from typing import Any

from fastapi import APIRouter, Request, Response

from curation.api.dataset_wire import example_ref
from curation.datasets.content import is_blank
from curation.datasets.examples import Examples, Selection
from curation.datasets.model import OBSERVED_OUTPUT, REVIEWED, Example, Version
from curation.services import Services
from spanmill.web.curation.frame import PENDING, frame_of
from spanmill.web.curation.paging import Position
from spanmill.web.payloads import messages_in
from spanmill.web.rendering import page_router, render

_MOST_FIELDS = 8


@dataclass(frozen=True)
class Correction:
    """The output that a correction starts from."""

    output: dict[str, Any]
    fields: dict[str, list[str | int]]
    """By label, the path of each text in it that gets a box of its own."""


def router(services: Services) -> APIRouter:
    pages, examples = page_router(), services.datasets.examples

    @pages.get("/datasets/{dataset}/review")
    def review(
        request: Request, dataset: str, example: str = "", after: Position = 0, split: str = ""
    ) -> Response:
        frame = frame_of(services.datasets, dataset)
        version = frame.dataset.latest
        queue = replace(PENDING, splits=[split] if split else [])
        if example:
            found = [examples.get(version, example_ref(example))]
        else:
            # Past the end come the ones that were skipped.
            found = examples.page(version, queue, after, 1) or examples.page(version, queue, 0, 1)
        current = found[0] if found else None
        return render(
            request,
            "datasets/review.html",
            frame=frame,
            split=split,
            summary=examples.summary(version),
            left=examples.count(version, queue) if split else frame.pending,
            example=current,
            neighbours=current and examples.neighbours(version, queue, current.id),
            correction=current and _correction(examples, version, current),
        )

    return pages


def _correction(examples: Examples, version: Version, example: Example) -> Correction:
    output = example.metadata.get(OBSERVED_OUTPUT) if is_blank(example.output) else example.output
    if is_blank(output):
        output = _blank_output(examples, version, example)
    elif not isinstance(output, dict):
        output = {"output": output}
    if messages := messages_in(output):
        has_text = isinstance(messages[-1].get("content"), str)
        path: list[str | int] = ["messages", len(messages) - 1, "content"]
        return Correction(output, {"Reply": path} if has_text else {})
    texts = [name for name, value in output.items() if isinstance(value, str)]
    return Correction(output, {name: [name] for name in texts[:_MOST_FIELDS]})


def _blank_output(examples: Examples, version: Version, example: Example) -> dict[str, Any]:
    """For a span that gave nothing: the shape that the dataset's other outputs have."""
    if messages_in(example.input):
        return {"messages": [{"role": "assistant", "content": ""}]}
    for other in examples.page(version, Selection([REVIEWED]), limit=10):
        if other.output and not messages_in(other.output):
            return dict.fromkeys(other.output, "")
    return {"output": ""}

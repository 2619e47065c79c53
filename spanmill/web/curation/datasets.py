"""The list of datasets, a dataset's examples, and one example."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from collector.api.author import Author
from collector.errors import NotFoundError
from collector.model.chat.turn import question_in
from curation.api.dataset_wire import example_ref, version_ref
from curation.contract.datasets import ReviewState
from curation.datasets.examples import ExampleSelection
from curation.services import Services
from spanmill.web.curation.frame import find_example, frame_of, missing
from spanmill.web.curation.paging import Position, by_cursor, by_offset
from spanmill.web.curation.review_forms import judged_turn
from spanmill.web.rendering import page_router, render

_DATASETS_PER_PAGE = 30
_EXAMPLES_PER_PAGE = 50
_SOURCES_PER_PAGE = 10
_LATEST_CHANGES = 10


def _selection(
    split: Annotated[list[str], Query(default_factory=list, max_length=100)],
    review: ReviewState | Literal[""] = "",
    search: str = "",
) -> ExampleSelection:
    """A form sends the fields that were left blank too."""
    return ExampleSelection([name for name in split if name], review or None, search)


Selected = Annotated[ExampleSelection, Depends(_selection)]


def router(services: Services) -> APIRouter:
    pages, datasets = page_router(), services.datasets

    @pages.get("/datasets")
    def list_datasets(request: Request, search: str = "", cursor: Position = 0) -> Response:
        found = datasets.page(search, cursor or None, _DATASETS_PER_PAGE + 1)
        shown = found[:_DATASETS_PER_PAGE]
        return render(
            request,
            "datasets/list.html",
            frames=[frame_of(datasets, dataset) for dataset in shown],
            stranded_rules=services.rules.stranded(),
            search=search,
            pager=by_cursor(request, len(found) > len(shown) and shown[-1].id),
        )

    @pages.get("/datasets/{dataset}")
    def list_examples(
        request: Request, dataset: str, selection: Selected, version: str = "", offset: Position = 0
    ) -> Response:
        frame = frame_of(datasets, dataset)
        try:
            shown = datasets.version(frame.dataset.id, version_ref(version))
        except NotFoundError as error:
            return missing(request, frame, "Examples", error)
        ids = datasets.examples.ids(shown, selection, offset, _EXAMPLES_PER_PAGE + 1)
        on_page = ExampleSelection(review=selection.review, ids=ids[:_EXAMPLES_PER_PAGE])
        total: int | None = shown.example_count
        if selection.search and selection.review != "needs_review":
            total = None  # Counting its matches would read every example again.
        elif selection.splits or selection.review:
            total = datasets.examples.count(shown, selection)
        return render(
            request,
            "datasets/examples.html",
            frame=frame,
            shown=shown,
            selection=selection,
            total=total,
            summary=datasets.examples.summary(shown),
            examples=datasets.examples.page(shown, on_page),
            pager=by_offset(request, offset, _EXAMPLES_PER_PAGE, len(ids), total),
        )

    @pages.get("/datasets/{dataset}/examples/{example}")
    def show_example(
        request: Request,
        author: Author,
        dataset: str,
        example: str,
        selection: Selected,
        version: str = "",
        offset: Position = 0,
    ) -> Response:
        frame = frame_of(datasets, dataset)
        try:
            shown = datasets.version(frame.dataset.id, version_ref(version))
            found, deleted_in = find_example(datasets, shown, example_ref(example))
        except NotFoundError as error:
            return missing(request, frame, "Examples", error)
        sources = datasets.links.of_example(shown, found.id, offset, _SOURCES_PER_PAGE)
        return render(
            request,
            "datasets/example.html",
            frame=frame,
            shown=shown,
            selection=selection,
            example=found,
            question=question_in(found.input),
            deleted_in=deleted_in,
            turn=judged_turn(found),
            entries=services.reviews.entries(frame.dataset.id, found.id, author),
            neighbours=datasets.examples.neighbours(shown, selection, found.id),
            sources=sources,
            pager=by_offset(request, offset, _SOURCES_PER_PAGE, len(sources), found.span_count),
            changes=datasets.history.versions(frame.dataset.id, None, _LATEST_CHANGES, found.id),
        )

    return pages

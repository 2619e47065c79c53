"""The Review page, which shows one example at a time."""

import secrets
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from collector.api.author import Author
from collector.errors import NotFoundError
from curation.api.dataset_wire import example_ref
from curation.review.queue import Seat
from curation.services import Services
from spanmill.web.curation.frame import PENDING, find_example, frame_of, missing
from spanmill.web.curation.paging import Position
from spanmill.web.curation.review_forms import correction_for, judged_turn
from spanmill.web.rendering import page_router, render

_SEAT_COOKIE = "spanmill_seat"


def router(services: Services) -> APIRouter:
    pages, datasets, reviews = page_router(), services.datasets, services.reviews

    @pages.get("/datasets/{dataset}/review")
    def review(
        request: Request,
        author: Author,
        dataset: str,
        example: str = "",
        after: Position = 0,
        split: str = "",
        disputed: bool = False,
    ) -> Response:
        frame = frame_of(datasets, dataset)
        version, dataset_id = frame.dataset.latest, frame.dataset.id
        queue = replace(PENDING, splits=[split] if split else [])
        seat_id = request.cookies.get(_SEAT_COOKIE, "")[:64] or secrets.token_hex(8)
        seat = Seat(seat_id, author, request.state.may_write)
        current = deleted_in = colleague = None
        if example:
            try:
                current, deleted_in = find_example(datasets, version, example_ref(example))
            except NotFoundError as error:
                return missing(request, frame, "Review", error)
            colleague = reviews.queue.take(dataset_id, seat, current.id)
        elif taken := reviews.queue.take_next(version, seat, queue.splits, after, disputed):
            current = datasets.examples.get(version, taken)
        response = render(
            request,
            "datasets/review.html",
            frame=frame,
            split=split,
            disputed=disputed,
            summary=datasets.examples.summary(version),
            left=datasets.examples.count(version, queue) if split else frame.pending,
            first_waiting=None if current else datasets.examples.ids(version, queue, limit=1),
            opinions=reviews.queue.open_opinions(dataset_id, author),
            share=reviews.share(dataset_id),
            agreement=reviews.agreement(dataset_id),
            example=current,
            deleted_in=deleted_in,
            colleague=colleague,
            previous=current and datasets.examples.neighbours(version, queue, current.id)[0],
            entries=current and reviews.entries(dataset_id, current.id, author),
            turn=current and judged_turn(current),
            correction=current and correction_for(datasets.examples, version, current),
        )
        response.set_cookie(_SEAT_COOKIE, seat.id, httponly=True)
        return response

    return pages

"""The Topics page, which also lists a topic's spans, and those most like a text or a span."""

from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi import Query as Parameter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from collector.analysis.selection import columns, hex_id
from collector.api.addressing import project_id
from collector.api.wire import iso_time
from collector.errors import NotFoundError
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import newest_first
from collector.store.interface import DEFAULT_PROJECT
from curation.contract.topics import DEFAULT_SAMPLE
from curation.services import Services
from spanmill.web.links import project_url
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.filter_box import filter_values
from spanmill.web.spans.scope import PROJECT, AskedRange, ProjectName

_LISTED_SPANS = 100
_LISTED_COLUMNS = ("trace_id", "span_id", "start_time", "question", "answer")
_OFFERED_DATASETS = 200

Position = Annotated[int, Parameter(ge=0, le=DEFAULT_SAMPLE)]


def router(services: Services) -> APIRouter:
    routes = page_router()
    finder = services.finder

    def question_of(project: str, span_id: str) -> str:
        where = expr("span_id == id and question is not None", id=hex_id("span", span_id))
        found = finder.select(Query(project, where, columns("question"), limit=1)).to_pylist()
        if not found:
            raise NotFoundError(f"{project} has no span {span_id} with a question.")
        return str(found[0]["question"])

    @routes.get("/similar")
    def similar(like: str, project: str = "") -> Response:
        """For an example. One that came from no span is compared with the newest traffic."""
        if project not in {known.name for known in finder.projects()}:
            newest = finder.select(
                Query(None, None, columns("project"), order_by=newest_first(), limit=1)
            )
            project = newest["project"][0].as_py() if newest.num_rows else DEFAULT_PROJECT
        return RedirectResponse(project_url(project, "topics", like=like))

    @routes.get(f"{PROJECT}/topics")
    def topics(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        where: str = "",
        like: str = "",
        like_span: str = "",
        topic: str = "",
        offset: Position = 0,
        dataset: str = "",
        sort: str = "count",
    ) -> Response:
        """The frame alone. Its script shows the progress, and then loads one of those below."""
        time_range = asked.resolve(finder, project)
        bounds = {"start_time": time_range.since, "end_time": time_range.until}
        return render(
            request,
            "spans/topics.html",
            **filter_values(finder, project, where, time_range),
            bounds={name: iso_time(at) for name, at in bounds.items() if at is not None},
            like=like.strip() or (like_span and question_of(project, like_span)[:500]),
            project_id=project_id(project),
            topic=topic,
            offset=offset,
            dataset=dataset,
            sort=sort,
            datasets=[found.name for found in services.datasets.page("", None, _OFFERED_DATASETS)],
        )

    @routes.get(f"{PROJECT}/topic-table")
    def topic_table(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        where: str = "",
        dataset: str = "",
        sort: Literal["count", "failed"] = "count",
    ) -> Response:
        time_range = asked.resolve(finder, project)
        chosen = time_range.selection(project, where)
        report = services.topics.group(chosen, DEFAULT_SAMPLE, dataset or None)
        if sort == "failed":
            report["topics"].sort(key=lambda topic: -topic["failed"])
        return render(
            request,
            "spans/topic_table.html",
            report=report,
            project=project,
            where=where,
            time_range=time_range,
            dataset=dataset,
        )

    @routes.get(f"{PROJECT}/topic-spans")
    def topic_spans(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        topic: str,
        where: str = "",
        dataset: str = "",
        offset: Position = 0,
    ) -> Response:
        """`topic` is the id of one of its spans."""
        time_range = asked.resolve(finder, project)
        name, own = services.topics.topic_of(time_range.selection(project, where), topic) or (
            "",
            [],
        )
        arrivals = [span.arrival for span in own[offset : offset + _LISTED_SPANS]]
        listed = expr("arrival in arrivals", arrivals=arrivals)
        rows = finder.select(Query(project, listed, columns("arrival", *_LISTED_COLUMNS)))
        return render(
            request,
            "spans/topic_spans.html",
            project=project,
            name=name,
            span_ids=[span.span_id for span in own],
            spans=sorted(rows.to_pylist(), key=lambda row: arrivals.index(row["arrival"])),
            dataset=dataset,
            offset=offset,
            page_size=_LISTED_SPANS,
            query={"where": where, "topic": topic, "dataset": dataset or None, **time_range.query},
        )

    @routes.get(f"{PROJECT}/similar-spans")
    def similar_spans(
        request: Request, project: ProjectName, asked: AskedRange, like: str, where: str = ""
    ) -> Response:
        chosen = asked.resolve(finder, project).selection(project, where)
        ranked, warnings = services.topics.rank(chosen, like)
        best = ranked.slice(0, _LISTED_SPANS)
        similarity = {row["arrival"]: row["similarity"] for row in best.to_pylist()}
        wanted = columns(*_LISTED_COLUMNS)
        spans = [
            row | {"similarity": similarity[row["arrival"]]}
            for rows in finder.fetch(project, best, wanted, whole_rows=False)
            for row in rows.to_pylist()
        ]
        return render(
            request,
            "spans/similar.html",
            project=project,
            spans=spans,
            total=ranked.num_rows,
            warnings=warnings,
        )

    return routes

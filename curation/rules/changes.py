"""Which spans a rule has to look at, given what has reached the store since its cursor."""

from functools import cached_property

from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.interface import SpanStore, Target
from curation.promotion.plan import Plan


class News:
    """A project's writes above `after` and up to `until`. Rules at one cursor share the queries."""

    def __init__(self, store: SpanStore, project: str, after: int, until: int) -> None:
        self._store, self._project, self._after, self.until = store, project, after, until
        self._new = expr("after < arrival <= until", after=after, until=until)
        self._old = expr("arrival <= after", after=after)

    def scope(self, plan: Plan) -> Node | None:
        """The spans that may have started to match. None if there are none."""
        if not self._after:
            return self._new
        whole_traces = plan.filter.reads_other_spans or plan.recipe.root
        earlier: list[int] = []
        if whole_traces:
            earlier += self._beside_new_spans
        if plan.filter.reads_annotations:
            earlier += self._beside_annotated if whole_traces else self._annotated[0]
        if not earlier:
            return self._new if self._has_new_spans else None
        return expr(
            "first <= arrival <= until and (arrival > after or arrival in earlier)",
            first=min(earlier),
            after=self._after,
            until=self.until,
            earlier=earlier,
        )

    @cached_property
    def _has_new_spans(self) -> bool:
        query = Query(self._project, self._new, {"arrival": expr("arrival")}, limit=1)
        return bool(self._store.select(query).num_rows)

    @cached_property
    def _beside_new_spans(self) -> list[int]:
        query = Query(self._project, self._new, {"id": expr("trace_id")}, group_by=["id"])
        return self._earlier_spans_of(self._store.select(query)["id"].to_pylist())

    @cached_property
    def _beside_annotated(self) -> list[int]:
        return self._earlier_spans_of(self._annotated[1])

    @cached_property
    def _annotated(self) -> tuple[list[int], list[str]]:
        """The arrivals and traces of earlier spans with news on them, their trace or session."""
        arrivals: list[int] = []
        trace_ids: list[str] = []
        targets: dict[Target, Node] = {
            "span": expr("span_id"),
            "trace": expr("trace_id"),
            "session": expr("session_id"),
        }
        columns = {name: expr(name) for name in ("arrival", "trace_id")}
        for target, column in targets.items():
            if news := self._store.annotations(target, updated_after=self._after):
                about = expr("column in ids", column=column, ids={item.target_id for item in news})
                spans = self._store.select(Query(self._project, all_of(self._old, about), columns))
                arrivals += spans["arrival"].to_pylist()
                trace_ids += spans["trace_id"].unique().to_pylist()
        return arrivals, trace_ids

    def _earlier_spans_of(self, trace_ids: list[str]) -> list[int]:
        if not trace_ids:
            return []
        where = all_of(self._old, expr("trace_id in ids", ids=trace_ids))
        spans = self._store.select(Query(self._project, where, {"arrival": expr("arrival")}))
        return spans["arrival"].to_pylist()  # type: ignore[no-any-return]

"""The tokens and cost of runs, which are read from their traces."""

import re
from collections.abc import Iterable

from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from curation.contract.experiments import RunUsage

UNKNOWN_USAGE = RunUsage(
    project=None, prompt_tokens=None, completion_tokens=None, total_tokens=None, cost=None
)

_TRACE_ID = re.compile("[0-9a-f]{32}")


def usage_by_trace(
    finder: SpanFinder, trace_ids: Iterable[str | None]
) -> dict[str | None, RunUsage]:
    """One query for all of them. A trace that is not stored is left out."""
    ids = {trace_id for trace_id in trace_ids if trace_id and _TRACE_ID.fullmatch(trace_id)}
    if not ids:
        return {}
    columns = {
        "trace_id": expr("trace_id"),
        "stored_in": expr("min(project)"),
        "prompt": expr("sum(counted_prompt_tokens)"),
        "completion": expr("sum(counted_completion_tokens)"),
        "total": expr("sum(counted_total_tokens)"),
        "spent": expr("sum(counted_cost)"),
    }
    where = expr("trace_id in ids", ids=list(ids))
    table = finder.select(Query(None, where, columns, group_by=["trace_id"]))
    rows = zip(*table.to_pydict().values(), strict=True)
    return {
        trace_id: RunUsage(
            project=project,
            prompt_tokens=prompt,
            completion_tokens=completion,
            total_tokens=total,
            cost=cost,
        )
        for trace_id, project, prompt, completion, total, cost in rows
    }

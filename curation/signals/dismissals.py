"""Taking a wrong signal off a span, and putting it back."""

from msgspec.structs import replace

from collector.errors import NotFoundError
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.interface import SpanStore
from collector.store.signals import Signal, signals_of
from curation.contract.signals import Dismissal


def dismissed_in(store: SpanStore, project: str, trace_ids: list[str]) -> list[Signal]:
    stored = store.signals.stored(project, trace_ids)
    return [signal for signal in stored if signal.state == "dismissed"]


def dismiss(store: SpanStore, project: str, dismissal: Dismissal) -> Signal:
    """Returns the signal in its new state."""
    span = store.get_span(project, dismissal.span_id, dismissal.trace_id)
    if span is None:
        raise NotFoundError(f"The project {project!r} has no span {dismissal.span_id}.")
    trace = [span.trace_id]
    signals = signals_of(store, project, trace) + dismissed_in(store, project, trace)
    own = {signal.name: signal for signal in signals if signal.span_id == span.span_id}
    if not (signal := own.get(dismissal.name)):
        has = f"It has {', '.join(sorted(own))}." if own else "It has none."
        raise NotFoundError(f"The span has no signal {dismissal.name!r}. {has}")
    if dismissal.dismissed == (signal.state == "dismissed"):
        return signal
    chosen = [signal]
    if signal.name == "exception":
        chosen += _passed_up(store, signal, signals)
    # An exception is read off its span, so no row is needed to bring it back.
    restored = "cleared" if signal.name == "exception" else "active"
    changed = [
        replace(each, state="dismissed" if dismissal.dismissed else restored) for each in chosen
    ]
    store.signals.overwrite(changed)
    return changed[0]


def _passed_up(store: SpanStore, exception: Signal, of_trace: list[Signal]) -> list[Signal]:
    """The exceptions on a span's ancestors that came from it, and from no other that holds."""
    columns = {name: expr(name) for name in ("span_id", "parent_id")}
    query = Query(exception.project, expr("trace_id == id", id=exception.trace_id), columns)
    parents = dict(zip(*store.select(query).to_pydict().values(), strict=True))
    failed = {each.span_id: each for each in of_trace if each.name == "exception"}
    above, child = [], failed.pop(exception.span_id)
    while (parent := failed.pop(parents[child.span_id], None)) and not parent.origin:
        siblings = (each for each in failed.values() if parents[each.span_id] == parent.span_id)
        if exception.state == "active" and any(each.state == "active" for each in siblings):
            break
        above.append(child := parent)
    return above

"""Removes the traces that are past a project's age or size limit."""

import logging
import threading
import time
from collections.abc import Iterator

from collector.errors import SpanmillError, UnavailableError
from collector.model.durations import DAY_NS
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.interface import SpanStore
from curation.experiments.service import Experiments
from curation.lineage import Lineage
from curation.promotion.promoter import Promoter
from curation.rules.service import Rules
from spanmill.server.operations.erasure import Erasures
from spanmill.server.operations.settings import RetentionSettings
from spanmill.server.operations.traces import among, distinct, traces_of

log = logging.getLogger(__name__)

_STEP_SPANS = 20_000


class Retention:
    def __init__(
        self,
        settings: RetentionSettings,
        store: SpanStore,
        promoter: Promoter,
        experiments: Experiments,
        erasures: Erasures,
        rules: Rules,
    ) -> None:
        self._settings, self._store, self._finder = settings, store, promoter.finder
        self._lineage, self._pins = Lineage(promoter.datasets), promoter.pins
        self._experiments, self._erasures, self._rules = experiments, erasures, rules
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_sweeping, name="retention", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def sweep(self, project: str) -> int:
        """Bring a project within its limits, and return how many spans that removed."""
        keep, removed = self._settings.of(project, self._project_names()), 0
        if keep.max_days:
            removed += self._by_age(project, time.time_ns() - round(keep.max_days * DAY_NS))
        if keep.max_mib:
            removed += self._by_size(project, round(keep.max_mib * 2**20))
        if removed:
            self._finder.after_deletion()
        return removed

    def warnings(self) -> list[str]:
        return [
            f"Retention lists the project {entry!r}, which does not exist. In case {name!r} was "
            "meant, it keeps all that either its own limits or that entry's would."
            for entry, near in self._settings.near_misses(self._project_names()).items()
            for name in near
        ]

    def _project_names(self) -> set[str]:
        return {project.name for project in self._store.projects()}

    def _keep_sweeping(self) -> None:
        logged = set[str]()
        while not self._stopping.is_set():
            try:
                for warning in set(self.warnings()) - logged:
                    log.warning("%s", warning)
                    logged.add(warning)
                self._store.expire_waiting()
                projects = self._store.projects() if self._settings.is_on else []
            except SpanmillError as error:
                log.warning("Retention has to wait: %s", error)
                projects = []
            for project in projects:
                try:
                    if not self._stopping.is_set() and (removed := self.sweep(project.name)):
                        log.info("Retention removed %d spans of %r.", removed, project.name)
                except SpanmillError as error:
                    log.warning("Retention of %r has to wait: %s", project.name, error)
                except Exception:
                    log.exception("Retention of %r failed.", project.name)
            self._stopping.wait(self._settings.every_seconds)

    def _by_age(self, project: str, cutoff: int) -> int:
        # Arrival stands in for a start time that is missing or lies in the future.
        old = expr("(start_time > 0 and start_time < cutoff) or arrival < cutoff", cutoff=cutoff)
        if not self._bytes(project, old):
            return 0
        removed = 0
        for traces in self._oldest_first(project, all_of(old, self._unspared(project))):
            young = all_of(among("trace_id", traces), expr("not old", old=old))
            going_on = distinct(self._store, project, young, "trace_id")
            removed += self._expire(project, set(traces) - going_on)
        return removed

    def _by_size(self, project: str, limit: int) -> int:
        if self._bytes(project, None) <= limit:
            return 0
        # Were spared traces counted, enough of them would make every new trace go at once.
        unspared = self._unspared(project)
        excess, removed = self._bytes(project, unspared) - limit, 0
        steps = self._oldest_first(project, unspared)
        while excess > 0 and (traces := next(steps, None)):
            columns = {"trace_id": expr("trace_id"), "bytes": expr("sum(size)")}
            query = Query(project, among("trace_id", traces), columns, group_by=["trace_id"])
            sizes = dict(zip(*self._store.select(query).to_pydict().values(), strict=True))
            doomed = set()
            for trace_id in traces:
                if excess > 0:
                    excess -= sizes.get(trace_id, 0)
                    doomed.add(trace_id)
            removed += self._expire(project, doomed)
        return removed

    def _oldest_first(self, project: str, where: Node | None) -> Iterator[list[str]]:
        """The traces of the matching spans, in steps, by arrival."""
        columns = {name: expr(name) for name in ("trace_id", "arrival")}
        order = [Order(expr("arrival"))]
        after, until = 0, self._store.watermark()
        while not self._stopping.is_set():
            rest = all_of(expr("after < arrival <= until", after=after, until=until), where)
            rows = self._store.select(
                Query(project, rest, columns, order_by=order, limit=_STEP_SPANS)
            )
            if not rows.num_rows:
                return
            after = rows["arrival"][-1].as_py()
            yield list(dict.fromkeys(rows["trace_id"].to_pylist()))

    def _expire(self, project: str, traces: set[str]) -> int:
        """Links are read again, since a long sweep outlasts many promotions."""
        if not traces:
            return 0
        # The store would make this wait for the job, and promotions would wait for this.
        if job := self._erasures.mutex.holder:
            raise UnavailableError(f"{job} is under way.")
        traces = traces - self._rules.unread(project, traces)
        with self._pins.excluding() as pinned:
            if not (doomed := traces - pinned - self._linked()):
                return 0
            self._erasures.deleted_spans.remember(project, among("trace_id", doomed))
            with self._rules.counting_missed(project, doomed):
                return self._store.expire(project, doomed)

    def _unspared(self, project: str) -> Node:
        spared = self._linked() | self._store.annotated_traces(project)
        return expr("not spared", spared=among("trace_id", spared))

    def _linked(self) -> set[str]:
        trace_ids, span_ids = self._lineage.spared()
        runs = self._experiments.runs.linked_trace_ids()
        return trace_ids | runs | traces_of(self._store, span_ids)

    def _bytes(self, project: str, where: Node | None) -> int:
        total = self._store.select(Query(project, where, {"bytes": expr("sum(size)")}))
        return int(total["bytes"][0].as_py() or 0)

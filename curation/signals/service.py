"""Which signals each project looks for, and the signals that its spans have."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable

from collector.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    SpanmillError,
    nearest,
    not_found,
)
from collector.follow.followers import Followers
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.signals.built_in import built_in_signals
from collector.signals.built_in.bad_feedback import FeedbackRules
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation, SpanStore
from collector.store.signals import Signal, signals_of
from curation.contract.signals import Dismissal, NewSignal, SavedSignal, SignalInfo, SpanSignal
from curation.database import Database
from curation.signals.dismissals import dismiss, dismissed_in
from curation.signals.filters import FilterSignal
from curation.signals.runner import SignalRunner
from curation.signals.settings import SignalSettings

log = logging.getLogger(__name__)

_TABLES = """
CREATE TABLE IF NOT EXISTS filter_signals (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    filter TEXT NOT NULL,
    description TEXT NOT NULL,
    from_config INTEGER NOT NULL,
    needs_backfill INTEGER NOT NULL,
    PRIMARY KEY (project, name)
);
CREATE TABLE IF NOT EXISTS disabled_signals (
    project TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (project, name)
)"""


class Signals:
    def __init__(
        self,
        database: Database,
        store: SpanStore,
        finder: SpanFinder,
        settings: SignalSettings,
        feedback: FeedbackRules,
    ) -> None:
        database.create_tables(_TABLES)
        self._database, self._finder, self._store = database, finder, store
        self._settings = settings
        self._built_ins = {signal.name: signal for signal in built_in_signals(feedback)}
        self._runner = SignalRunner(
            store, finder, list(self._built_ins.values()), self._filters_of, self._note_failure
        )
        self._filters: dict[tuple[str, str], FilterSignal] = {}
        self._changing = threading.Lock()
        self.after_enabling: Callable[[str], None] = lambda _project: None

    def start(self, followers: Followers) -> None:
        with self._database.read() as db:
            stored = [FilterSignal(*row) for row in db.execute("SELECT * FROM filter_signals")]
        self._filters = {(signal.project, signal.name): signal for signal in stored}
        self._declare()
        self._load_disabled()
        for signal in self._filters.values():
            if signal.needs_backfill:
                try:
                    self._backfill(signal)
                except SpanmillError as error:
                    self._note_failure(signal, error)
        self._runner.start(followers)
        self._finder.detector = self

    def all(self, project: str) -> list[SignalInfo]:
        """The built-in ones, the project's own, and any other that its spans have."""
        self._finder.catch_up(project)
        counts, off = self._counts(project), self._store.signals.disabled.get(project, ())
        own = {signal.name: signal for signal in self._filters_of(project)}
        others = sorted({*counts, *off} - {*self._built_ins, *own})
        listed: list[SignalInfo] = []
        for name in (*self._built_ins, *sorted(own), *others):
            built_in, custom = self._built_ins.get(name), own.get(name)
            described = built_in or custom
            listed.append(
                {
                    "name": name,
                    "kind": "built_in" if built_in else "filter" if custom else "other",
                    "description": described.description if described else "A judge failed it.",
                    "where": custom.where if custom else None,
                    "enabled": name not in off,
                    "english_only": bool(built_in and built_in.english_only),
                    "from_config": bool(custom and custom.from_config)
                    or name in self._settings.disabled.get(project, ()),
                    "spans": counts.get(name, 0),
                    "error": custom.error if custom else None,
                }
            )
        return listed

    def get(self, project: str, name: str) -> SignalInfo:
        listed = {signal["name"]: signal for signal in self.all(project)}
        if name not in listed:
            raise not_found("signal", name, listed)
        return listed[name]

    def add(self, project: str, new: NewSignal) -> SavedSignal:
        """The spans that are stored already have it by the time this returns."""
        signal = FilterSignal(project, new.name, new.where, new.description, False, True)
        warnings = list(signal.parse(self._store).warnings)
        with self._changing:
            if any(known["name"] == new.name for known in self.all(project)):
                raise ConflictError(f"The project already has a signal named {new.name!r}.")
            self._save(signal)
            try:
                self._backfill(signal)
            except SpanmillError:
                self._forget(signal)
                raise
        return self._saved(project, new.name, warnings)

    def remove(self, project: str, name: str) -> None:
        """It leaves every span that had it."""
        with self._changing:
            found = self.get(project, name)
            if found["kind"] != "filter":
                raise InvalidInputError(f"{name!r} is no named filter. It can only be disabled.")
            if self._filters[project, name].from_config:
                raise ConflictError(f"The signal {name!r} is declared in the configuration.")
            self._forget(self._filters[project, name])

    def set_enabled(self, project: str, name: str, enabled: bool) -> SavedSignal:
        """A disabled signal is still worked out, so enabling it again loses nothing."""
        with self._changing:
            self.get(project, name)
            if enabled and name in self._settings.disabled.get(project, ()):
                raise ConflictError(f"The configuration disables {name!r}. Change it there.")
            with self._database.write() as db:
                db.execute(
                    "DELETE FROM disabled_signals WHERE (project, name) = (?, ?)", (project, name)
                )
                if not enabled:
                    db.execute("INSERT INTO disabled_signals VALUES (?, ?)", (project, name))
            self._load_disabled()
        if enabled:
            self.after_enabling(project)
        return self._saved(project, name)

    def of_traces(
        self,
        project: str,
        trace_ids: Collection[str],
        with_dismissed: bool = False,
        wait_seconds: float = 10,
    ) -> list[SpanSignal]:
        """In order of time. The signals of what was just stored are found first."""
        self._finder.catch_up(project, wait_seconds)
        found = signals_of(self._store, project, trace_ids)
        if with_dismissed:
            found += dismissed_in(self._store, project, list(trace_ids))
        return list(map(_span_signal, found))

    def dismiss(self, project: str, dismissal: Dismissal) -> SpanSignal:
        """A dismissed signal counts nowhere, and is never found again on that span."""
        self._finder.project(project)
        self._finder.catch_up(project)
        return _span_signal(dismiss(self._store, project, dismissal))

    def catch_up(self, project: str, seconds: float) -> list[str]:
        return self._runner.catch_up(project, seconds)

    def check_names(self, project: str, names: Collection[str]) -> list[str]:
        """Warns of the names in a filter that can match nothing."""
        off = self._store.signals.disabled.get(project, ())
        warnings = [f"The signal {name!r} is disabled." for name in sorted(names) if name in off]
        known = {*self._built_ins, *(signal.name for signal in self._filters_of(project)), *off}
        if set(names) - known:
            known |= self._counts(project).keys()
        for name in sorted(set(names) - known)[:10]:
            hint = f" Did you mean {match!r}?" if (match := nearest(name, known)) else ""
            warnings.append(f"No span of this project has the signal {name!r}.{hint}")
        return warnings

    def recheck(self, deleted: Iterable[Annotation]) -> None:
        """Take back the signals that came from these annotations."""
        targets: dict[tuple[str, str], set[str]] = {}
        for annotation in deleted:
            if annotation.project and annotation.target != "document":
                place = annotation.project, f"{annotation.target}_id"
                targets.setdefault(place, set()).add(annotation.target_id)
        for (project, column), ids in targets.items():
            where = expr("column in ids", column=expr(column), ids=ids)
            query = Query(project, where, {"id": expr("trace_id")}, group_by=["id"])
            self._runner.recheck(project, self._store.select(query)["id"].to_pylist())

    def _saved(self, project: str, name: str, warnings: Iterable[str] = ()) -> SavedSignal:
        try:
            self._finder.project(project)
        except NotFoundError as error:
            warnings = [f"{error} This takes effect with its first span."]
        return {**self.get(project, name), "warnings": list(warnings)}

    def _counts(self, project: str) -> dict[str, int]:
        columns = {"name": expr("signal_name"), "spans": expr("count()")}
        query = Query(project, expr("signal_origin"), columns, group_by=["name"], each_signal=True)
        return dict(zip(*self._store.select(query).to_pydict().values(), strict=True))

    def _filters_of(self, project: str) -> list[FilterSignal]:
        return [signal for signal in self._filters.values() if signal.project == project]

    def _declare(self) -> None:
        declared: dict[tuple[str, str], FilterSignal] = {}
        for new in self._settings.custom:
            if new.name in self._built_ins or (new.project, new.name) in declared:
                raise InvalidInputError(f"The configuration reuses the signal name {new.name!r}.")
            signal = FilterSignal(new.project, new.name, new.where, new.description, True, False)
            signal.parse(self._store)
            declared[new.project, new.name] = signal
        for place, signal in self._filters.items():
            if signal.from_config and place not in declared:
                self._forget(signal)
        for place, signal in declared.items():
            if signal != self._filters.get(place):
                signal.needs_backfill = True
                self._save(signal)

    def _backfill(self, signal: FilterSignal) -> None:
        with self._runner.lock(signal.project):
            signal.backfill(self._store)
        signal.needs_backfill = False
        self._save(signal)

    def _note_failure(self, signal: FilterSignal, error: SpanmillError) -> None:
        """The next start tries its filter on every span again."""
        if signal.error != str(error):
            log.warning("The signal %r missed some spans: %s", signal.name, error)
            signal.error, signal.needs_backfill = str(error), True
            self._save(signal)

    def _save(self, signal: FilterSignal) -> None:
        place = signal.project, signal.name
        row = *place, signal.where, signal.description, signal.from_config, signal.needs_backfill
        with self._database.write() as db:
            db.execute("REPLACE INTO filter_signals VALUES (?, ?, ?, ?, ?, ?)", row)
            self._filters = self._filters | {place: signal}

    def _forget(self, signal: FilterSignal) -> None:
        """If this is cut short, the next start puts the signal back on its spans."""
        place, signal.needs_backfill = (signal.project, signal.name), True
        self._save(signal)
        with self._runner.lock(signal.project):
            self._store.signals.replace(signal.project, None, [], lambda s: s.name == signal.name)
            with self._database.write() as db:
                for table in ("filter_signals", "disabled_signals"):
                    db.execute(f"DELETE FROM {table} WHERE (project, name) = (?, ?)", place)
                self._filters = {key: own for key, own in self._filters.items() if key != place}
        self._load_disabled()

    def _load_disabled(self) -> None:
        disabled = {project: set(names) for project, names in self._settings.disabled.items()}
        with self._database.read() as db:
            for project, name in db.execute("SELECT project, name FROM disabled_signals"):
                disabled.setdefault(project, set()).add(name)
        self._store.signals.disabled = disabled


def _span_signal(signal: Signal) -> SpanSignal:
    return {
        "trace_id": signal.trace_id,
        "span_id": signal.span_id,
        "name": signal.name,
        "evidence": signal.evidence,
        "pattern": signal.pattern,
        "origin": signal.origin,
        "related_trace_id": signal.related_trace_id,
        "related_span_id": signal.related_span_id,
        "dismissed": signal.state == "dismissed",
    }

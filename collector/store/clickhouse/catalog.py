"""The projects, and the names in use in each, which every collector adds to."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa

from collector.query.language.catalog import Catalog
from collector.query.sql.clickhouse_dialect import rows_sql
from collector.store.clickhouse.servers import Servers
from collector.store.interface import DEFAULT_PROJECT, Project
from collector.store.keyed_tables import ANNOTATIONS, stable_id
from collector.store.names import Name, Names, annotation_names

_NAMES = pa.schema([("id", pa.int64()), *((field, pa.string()) for field in Name._fields)])
_PROJECTS = pa.schema([("id", pa.int64()), ("name", pa.string()), ("description", pa.string())])
_PROJECT = "project"
"""The kind of a name which says that its project has had spans."""
_MOST_REMEMBERED = 100_000

_OF_A_SPAN = {
    _PROJECT: "['']",
    "attribute_keys": "CAST(attribute_keys AS Array(String))",
    "resource_keys": "JSONExtractKeys(CAST(resource AS String))",
    "event_keys": "arrayFlatten(events.attribute_keys)",
    "models": "if(price_key IS NULL, [], [assumeNotNull(price_key)])",
}


class SharedCatalog:
    def __init__(self, servers: Servers) -> None:
        self._servers, self._table = servers, f"{servers.database}.names"
        self._lock = threading.Lock()
        self._version: object = None
        self._names = Names()
        self._probably_saved: set[Name] = set()

    def catalog(self, project: str | None) -> Catalog:
        """Return the catalog, reloaded if it changed, since a filter skips keys that it lacks."""
        fingerprint = f"SELECT count(), groupBitXor(id) FROM {self._table}"
        version = self._servers.read(fingerprint).to_pylist()
        with self._lock:
            if version != self._version:
                self._names = Names(name for name in self._stored() if name.kind != _PROJECT)
                self._version = version
            return self._names.catalog(project)

    @contextmanager
    def saving(self, names: set[Name]) -> Iterator[None]:
        """Names are stored before the block stores their rows, and checked again after it.

        Another node may have dropped them as unused, which this one would not know.
        """
        self._save(names - self._probably_saved)
        yield
        self._save(names)

    def projects(self) -> list[Project]:
        rows = self._servers.read(f"""
            SELECT name, max(description) FROM (
                SELECT name, description FROM {self._servers.database}.projects
                UNION ALL SELECT project, NULL FROM {self._table} WHERE kind = '{_PROJECT}'
            ) GROUP BY name""")
        described = {DEFAULT_PROJECT: None} | dict(zip(*rows.to_pydict().values(), strict=True))
        return [Project(*entry) for entry in sorted(described.items())]

    def save_project(self, project: Project) -> None:
        row = vars(project) | {"id": project.id}
        self._servers.add("projects", pa.Table.from_pylist([row], _PROJECTS))

    def forget(self, project: str) -> None:
        """Remove a deleted project, but keep the names of any spans that have arrived since."""
        self._servers.remove("projects", [Project(project).id])
        self._drop([name for name in self._stored() if name.project == project])
        self._save(self._in_use("project = {project:String}", project=project))

    def drop_unused(self, watermark: int) -> None:
        """Remove the names that nothing uses. The watermark must be from before this call."""
        stored = {name for name in self._stored() if name.kind != _PROJECT}
        self._drop(stored - self._in_use("TRUE") - self._of_annotations())
        self._save(self._in_use(f"arrival > {watermark}") | self._of_annotations())

    def _stored(self) -> Iterator[Name]:
        return _names(self._servers.read(f"SELECT project, kind, name FROM {self._table}"))

    def _in_use(self, condition: str, **parameters: str) -> set[Name]:
        lists = ", ".join(
            f"arrayMap(each -> ('{kind}', each), {names})" for kind, names in _OF_A_SPAN.items()
        )
        found = f"""
            SELECT DISTINCT project, arrayJoin(arrayConcat({lists})) AS entry
            FROM {self._servers.database}.spans WHERE {condition}"""
        sql = f"SELECT DISTINCT project, entry.1, entry.2 FROM {self._servers.on_shards(found)}"
        return set(_names(self._servers.scan(sql, parameters)))

    def _of_annotations(self) -> set[Name]:
        sql = f"SELECT DISTINCT project, name FROM {self._servers.database}.{ANNOTATIONS}"
        return annotation_names(self._servers.read(sql))

    def _save(self, names: set[Name]) -> None:
        if not names:
            return
        by_id = {stable_id(*name): name for name in names}
        wanted = rows_sql(pa.table({"id": list(by_id)}))
        for id_ in self._servers.read(f"SELECT id FROM {self._table} WHERE id IN ({wanted})")[
            0
        ].to_pylist():
            del by_id[id_]
        rows = [name._asdict() | {"id": id_} for id_, name in by_id.items()]
        self._servers.add("names", pa.Table.from_pylist(rows, _NAMES))
        if len(self._probably_saved) > _MOST_REMEMBERED:
            self._probably_saved = set()
        self._probably_saved |= names

    def _drop(self, names: Collection[Name]) -> None:
        self._probably_saved = set()
        self._servers.remove("names", [stable_id(*name) for name in names])


def _names(rows: pa.Table) -> Iterator[Name]:
    return map(Name, *(column.to_pylist() for column in rows.columns))


def names_in(spans: pa.Table) -> set[Name]:
    with Names().saving(spans) as names:
        return {
            *names,
            *(Name(name, _PROJECT, "") for name in spans["project"].unique().to_pylist()),
        }

"""Phoenix's `SpanQuery`, as a frame query and the fields to show."""

from collections.abc import Callable
from datetime import datetime

from pydantic import BaseModel, Field, model_validator

from collector.analysis.frames import Chunk, FrameQuery, Roots, SpanFrame
from collector.analysis.reshaping import Concat, Explode
from collector.analysis.selection import Selection

_IDS = {"span_id": "context.span_id", "trace_id": "context.trace_id"}
_STANDARD_COLUMNS = (
    "name",
    "span_kind",
    "parent_id",
    "start_time",
    "end_time",
    "status_code",
    "status_message",
    "events",
    *_IDS.values(),
)
# Labels that no column of the user's can have, since NUL is in no filter.
_INDEX, _POSITION, _EXPLODED, _JOINED = "\0index", "\0position", "\0exploded", "\0joined"


class Projection(BaseModel):
    key: str


class Condition(BaseModel):
    condition: str


class Explosion(Projection):
    kwargs: dict[str, str] = {}
    primary_index_key: str | None = None


class Concatenation(Projection):
    kwargs: dict[str, str] = {}
    separator: str = "\n\n"


class SpanQuery(BaseModel, extra="forbid"):
    select: dict[str, Projection] = {}
    filter: Condition | None = None
    explode: Explosion | None = None
    concat: Concatenation | None = None
    rename: dict[str, str] = {}
    index: Projection = Projection(key="span_id")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )

    @property
    def index_key(self) -> str:
        return (self.explode and self.explode.primary_index_key) or self.index.key

    def frame_query(
        self, selection: Selection, limit: int | None, roots: Roots | None
    ) -> FrameQuery:
        select = {_shown(label): projection.key for label, projection in self.select.items()}
        everything = not (select or self.explode or self.concat)
        if everything:
            select = {name: name for name in _STANDARD_COLUMNS}
        select[_INDEX] = self.index_key
        reshape: list[Callable[[Chunk], Chunk]] = []
        if concat := self.concat:
            select[_JOINED] = concat.key
            reshape.append(Concat(_JOINED, concat.kwargs or {concat.key: None}, concat.separator))
        if explode := self.explode:
            select[_EXPLODED] = explode.key
            reshape.append(Explode(_EXPLODED, explode.kwargs, _POSITION, explode.key))
        return FrameQuery(selection, select, everything, limit, roots, reshape=reshape)

    def index_fields(self) -> list[tuple[str, str]]:
        """Each is a name to show and a label of the frame."""
        fields = [(_shown(self.index_key), _INDEX)]
        if self.explode:
            are_documents = self.explode.key.removeprefix("attributes.") == "retrieval.documents"
            fields.append(("document_position" if are_documents else "position", _POSITION))
        return fields

    def column_fields(self, frame: SpanFrame) -> list[tuple[str, str]]:
        """Named columns are there even when no row is."""
        labels = dict.fromkeys(_shown(label) for label in self.select)
        if self.concat:
            labels |= dict.fromkeys(self.concat.kwargs or [self.concat.key])
        if self.explode:
            labels |= dict.fromkeys(self.explode.kwargs)
        labels |= dict.fromkeys(label for label in frame.labels if not label.startswith("\0"))
        if self.select:
            labels.pop(_shown(self.index_key), None)
        names = {_shown(old): new for old, new in self.rename.items()}
        return [(names.get(label, label), label) for label in labels]


class SpanQueries(BaseModel, extra="forbid"):
    queries: list[SpanQuery] = Field(min_length=1, max_length=1)
    start_time: datetime | None = None
    end_time: datetime | None = None
    limit: int | None = Field(1000, ge=0, lt=2**62)
    root_spans_only: bool | None = None
    orphan_span_as_root_span: bool = True
    project_name: str | None = None


def _shown(key: str) -> str:
    return _IDS.get(key, key)

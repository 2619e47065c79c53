"""What people do to examples: add, edit and delete them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from collector.errors import ConflictError, InvalidInputError
from curation.database import Database
from curation.datasets.conflicts import check_unchanged
from curation.datasets.content import canonical, checked_splits, input_hash, is_blank, json_text
from curation.datasets.examples import Examples, ExampleSelection
from curation.datasets.labels import signed, with_output
from curation.datasets.model import ANONYMOUS, Change, Content, Ref, Removal, WriteContext
from curation.datasets.revisions import Head, ever_had, example_ids, heads
from curation.datasets.versions import VersionWriter, find_version

Chosen = Iterable[Ref] | ExampleSelection
"""A selection is made from the version that the author saw, or else from the latest."""


class Edits:
    """Adds, edits and deletes examples. Each call is one version, all or nothing."""

    def __init__(self, database: Database, examples: Examples) -> None:
        self._database, self._examples = database, examples

    def add(self, dataset_id: int, content: Content, by: WriteContext = ANONYMOUS) -> Change:
        """Add one example. Unlike an upload, it never changes another that has the same input."""
        if is_blank(content.input):
            raise InvalidInputError("An example needs an input.")
        with self._database.write() as db:
            similar = ever_had(db, dataset_id, "input_hash", [content.input_hash])
            for head in heads(db, dataset_id, similar.get(content.input_hash, ())).values():
                if canonical(head.content.input_json) != canonical(content.input_json):
                    continue
                if head.removal is None:
                    raise ConflictError(
                        "Nothing was saved: an example with this input exists. Edit that one."
                    )
                if head.removal == "rejected":
                    raise ConflictError(
                        "Nothing was saved: an example with this input was rejected. Reopen it."
                    )
            writer = VersionWriter(db, dataset_id)
            writer.add(content)
            return writer.commit("Added an example", by.author)

    def edit(
        self,
        dataset_id: int,
        examples: Chosen,
        *,
        input: Mapping[str, Any] | None = None,
        output: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        splits: Iterable[str] | None = None,
        by: WriteContext = ANONYMOUS,
    ) -> Change:
        """Replace the parts that are given. Unlike an upload, it can blank a label."""
        parts: dict[str, Any] = {}
        if input is not None:
            parts |= {"input_json": json_text(input), "input_hash": input_hash(input)}
        if metadata is not None:
            parts["metadata_json"] = json_text(metadata)
        if splits is not None:
            parts["splits"] = checked_splits(splits)

        def edited(head: Head) -> Content:
            content = present(head)
            changed = replace(content, **parts)
            if changed.input_json == content.input_json:
                changed = replace(changed, input_hash=content.input_hash)
            elif is_blank(input):
                raise InvalidInputError("An example needs an input.")
            if output is not None:
                changed = with_output(changed, json_text(output))
            return signed(content, changed, by.author)

        return self._apply(dataset_id, examples, "Edited", edited, by)

    def delete(self, dataset_id: int, examples: Chosen, by: WriteContext = ANONYMOUS) -> Change:
        """Delete examples. Older versions keep them, and no promotion brings them back."""
        return self._apply(dataset_id, examples, "Deleted", lambda _: "deleted", by)

    def load(self, dataset_id: int, examples: Chosen, by: WriteContext) -> dict[int, Head]:
        """Read the examples that a write is about to change. A stale write is refused."""
        with self._database.read() as db:
            if isinstance(examples, ExampleSelection):
                ids = self._examples.ids(by.base or find_version(db, dataset_id), examples)
            else:
                ids = example_ids(db, dataset_id, examples)
            check_unchanged(db, by.base, ids)
            return heads(db, dataset_id, ids)

    def _apply(
        self,
        dataset_id: int,
        examples: Chosen,
        description: str,
        change: Callable[[Head], Content | Removal],
        by: WriteContext,
    ) -> Change:
        with self._database.write() as db:
            writer = VersionWriter(db, dataset_id)
            for example_id, head in self.load(dataset_id, examples, by).items():
                writer.move(example_id, head, change(head))
            return writer.commit(description, by.author)


def present(head: Head) -> Content:
    """The content of an example that the latest version must hold."""
    if head.removal:
        name = f"The example {head.content.key!r}" if head.content.key else "The example"
        how = "rejected" if head.removal == "rejected" else "deleted"
        raise ConflictError(f"{name} was {how}. Reopen it first.")
    return head.content

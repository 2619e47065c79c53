"""What people do to examples: edit, delete and review them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from collector.errors import ConflictError, InvalidInputError
from curation.contract.review import ReviewDecision
from curation.database import Database
from curation.datasets.content import checked_splits, input_hash, is_blank, json_text
from curation.datasets.examples import Examples, Selection
from curation.datasets.model import Change, Content, Ref, Removal
from curation.datasets.review import accepted, with_output
from curation.datasets.revisions import Head, example_ids, heads
from curation.datasets.versions import Draft, find_version

Chosen = Iterable[Ref] | Selection
"""A selection is made in the same transaction as the change, from the latest version."""


class Edits:
    """Each call is one version, all or nothing."""

    def __init__(self, database: Database, examples: Examples) -> None:
        self._database, self._examples = database, examples

    def edit(
        self,
        dataset_id: int,
        examples: Chosen,
        *,
        input: Mapping[str, Any] | None = None,
        output: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        splits: Iterable[str] | None = None,
    ) -> Change:
        """Replace the parts that are given. Unlike an upload, it can blank a label."""
        parts: dict[str, Any] = {}
        if input is not None:
            parts |= {"input_json": json_text(input), "input_hash": input_hash(input)}
        if metadata is not None:
            parts["metadata_json"] = json_text(metadata)
        if splits is not None:
            parts["splits"] = checked_splits(splits)

        def edited(content: Content) -> Content:
            changed = replace(content, **parts)
            if changed.input_json == content.input_json:
                changed = replace(changed, input_hash=content.input_hash)
            return changed if output is None else with_output(changed, json_text(output))

        return self._apply(dataset_id, examples, "Edited", _if_present(edited))

    def delete(self, dataset_id: int, examples: Chosen) -> Change:
        """Older versions keep them, and no promotion brings them back."""
        return self._apply(dataset_id, examples, "Deleted", lambda _: "deleted")

    def review(
        self,
        dataset_id: int,
        examples: Chosen,
        decision: ReviewDecision,
        output: Mapping[str, Any] | None = None,
    ) -> Change:
        """`reopen` brings a removed example back as it was, and sends another back for review."""
        if decision == "correct" and is_blank(output):
            raise InvalidInputError("To correct an example, give its expected output.")
        if decision != "correct" and output is not None:
            raise InvalidInputError(f"An output goes with `correct`, not with `{decision}`.")

        def corrected(content: Content) -> Content:
            return replace(content, output_json=json_text(output), review="corrected")

        def reopened(head: Head) -> Content:
            if head.removal:
                return head.content
            return replace(head.content, output_json="{}", review="needs_review")

        match decision:
            case "accept":
                return self._apply(dataset_id, examples, "Accepted", _if_present(accepted))
            case "correct":
                return self._apply(dataset_id, examples, "Corrected", _if_present(corrected))
            case "reject":
                return self._apply(dataset_id, examples, "Rejected", lambda _: "rejected")
            case "reopen":
                return self._apply(dataset_id, examples, "Reopened", reopened)

    def _apply(
        self,
        dataset_id: int,
        examples: Chosen,
        description: str,
        change: Callable[[Head], Content | Removal],
    ) -> Change:
        with self._database.write() as db:
            draft = Draft(db, dataset_id)
            if isinstance(examples, Selection):
                ids = self._examples.ids(find_version(db, dataset_id), examples)
            else:
                ids = example_ids(db, dataset_id, examples)
            for example_id, head in heads(db, dataset_id, ids).items():
                draft.move(example_id, head, change(head))
            return draft.commit(description)


def _if_present(change: Callable[[Content], Content]) -> Callable[[Head], Content]:
    def checked(head: Head) -> Content:
        if head.removal:
            name = f"The example {head.content.key!r}" if head.content.key else "An example"
            raise ConflictError(f"{name} was {head.removal}. Reopen it first.")
        return change(head.content)

    return checked

"""What each decision makes of an example."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from msgspec.structs import replace

from collector.errors import InvalidInputError
from collector.model.json_text import parsed_object
from curation.contract.review import ReviewDecision
from curation.datasets.content import canonical, is_blank, json_text
from curation.datasets.edits import present
from curation.datasets.labels import accepted, signed
from curation.datasets.model import OBSERVED_OUTPUT, Content, Removal
from curation.datasets.revisions import Head

_DESCRIPTIONS = {
    "accept": "Accepted",
    "correct": "Corrected",
    "reject": "Rejected",
    "reopen": "Reopened",
}


@dataclass(frozen=True)
class Decision:
    kind: ReviewDecision
    output_json: str | None = None

    @classmethod
    def checked(cls, kind: ReviewDecision, output: Mapping[str, Any] | None) -> Self:
        if kind == "correct" and is_blank(output):
            raise InvalidInputError("To correct an example, give its expected output.")
        if kind != "correct" and output is not None:
            raise InvalidInputError(f"An output goes with `correct`, not with `{kind}`.")
        return cls(kind, None if output is None else json_text(output))

    @property
    def output(self) -> dict[str, Any] | None:
        return parsed_object(self.output_json) if self.output_json else None

    @property
    def description(self) -> str:
        """For the version that it makes."""
        return _DESCRIPTIONS[self.kind]

    def agrees_with(self, other: "Decision") -> bool:
        """Two corrections agree only if they are the same, since one of them would be lost."""
        outputs = {canonical(one.output_json or "null") for one in (self, other)}
        return self.kind == other.kind and len(outputs) == 1

    def applied(self, head: Head, author: str | None, overrule: bool) -> Content | Removal:
        """With `overrule`, it replaces a colleague's correction or rejection."""
        if self.kind == "reject":
            return "rejected"
        if self.kind == "reopen" and head.removal:
            return head.content
        old = head.content if overrule else present(head)
        if self.kind == "reopen":
            new = replace(old, output_json="{}", review="needs_review")
        elif self.output_json is not None:
            new = replace(old, output_json=self.output_json, review="corrected")
        elif overrule and OBSERVED_OUTPUT in old.metadata:
            new = accepted(replace(old, output_json="{}", review="needs_review"))
        else:
            new = accepted(old)
        return signed(old, new, author)

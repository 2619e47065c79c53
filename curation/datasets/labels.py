"""How giving an example a label changes its review state."""

from msgspec.structs import replace

from curation.datasets.content import canonical, is_blank, json_text
from curation.datasets.model import OBSERVED_OUTPUT, Content


def accepted(content: Content) -> Content:
    """Take what the span gave as the expected output, unless the example has one already."""
    observed = content.metadata.get(OBSERVED_OUTPUT)
    if observed is not None and is_blank(content.output):
        output = observed if isinstance(observed, dict) else {"output": observed}
        return replace(content, output_json=json_text(output), review="accepted")
    return content if content.review == "corrected" else replace(content, review="accepted")


def with_output(content: Content, output_json: str) -> Content:
    """Set the expected output. Under review that is a correction, and a blank one withdraws it."""
    if canonical(output_json) == canonical(content.output_json):
        return content
    changed = replace(content, output_json=output_json)
    if content.review is None:
        return changed
    return replace(changed, review="needs_review" if is_blank(changed.output) else "corrected")


def signed(old: Content, new: Content, author: str | None) -> Content:
    """`new`, with `author` as its reviewer if its label is not that of `old`."""
    if (new.review, new.output_json) == (old.review, old.output_json):
        return new
    return replace(new, reviewed_by=author if new.review in ("accepted", "corrected") else None)

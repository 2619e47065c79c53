"""Copies a duplicate span's failure and feedback to its example, without overwriting a label."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from curation.database import insert_rows
from curation.datasets.chat import is_trajectory
from curation.datasets.content import is_blank, json_text
from curation.datasets.model import OBSERVED_OUTPUT, Content
from curation.datasets.revisions import each, listed

REVIEW_REASONS = "review_reasons"
"""The metadata key that says why an example needs review."""
FLAGGED_DUPLICATE = "flagged_duplicate"
"""The metadata key of a later span with a signal, whose answer the example does not hold."""
CALLS_MARK = "calls="
"""On a trajectory's link, it comes before the number of calls that had arrived."""

NO_REPLY_MARK = "no-reply="
"""On the link of a span whose reply may still come in a log record, before its input's hash."""
REPLY_MARK = "reply"
"""It has come since."""

_ANNOTATIONS = ("annotations", "trace_annotations", "session_annotations")
_ABOUT_CONTENT = ("no_output", "empty_message")
_MOST_OF_A_KIND = 20
"""An input can have thousands of duplicates, and its metadata must not grow with each."""


def output_hash(content: Content) -> str:
    return hashlib.sha256(
        (content.output_json or content.whole().output_json).encode()
    ).hexdigest()[:16]


def save_unreviewed(db: sqlite3.Connection, contents: Mapping[int, Content]) -> None:
    """Note that these examples' expected outputs are only what their spans gave."""
    query = f"DELETE FROM unreviewed_outputs WHERE example_id IN {each('ids')}"
    db.execute(query, {"ids": listed(contents)})
    rows = ((example_id, output_hash(content)) for example_id, content in contents.items())
    insert_rows(db, "unreviewed_outputs", "?, ?", rows)


def unreviewed(db: sqlite3.Connection, contents: Mapping[int, Content]) -> set[int]:
    """Those of the examples whose expected output nobody has accepted, changed or supplied."""
    rows = db.execute(
        f"SELECT example_id, output_hash FROM unreviewed_outputs WHERE example_id IN {each('ids')}",
        {"ids": listed(i for i, content in contents.items() if content.review is None)},
    )
    return {example_id for example_id, taken in rows if output_hash(contents[example_id]) == taken}


def with_feedback(old: Content, new: Content, is_unreviewed: bool, is_label: bool) -> Content:
    """`new` is the example that the further span would have made on its own.

    `is_unreviewed` says that the output of `old` is only what a span gave, and `is_label` that the
    output of `new` is someone's answer.
    """
    known, news = old.metadata, new.metadata
    metadata = _merged(known, news)
    output_json, review = old.output_json, old.review
    is_waiting = review == "needs_review" and is_blank(old.output)
    if is_label and (is_unreviewed or is_waiting):
        output_json, review = new.output_json, None
        metadata.pop(REVIEW_REASONS, None)
        metadata.pop(FLAGGED_DUPLICATE, None)
    elif new.review and (is_unreviewed or is_waiting):
        earlier = known.get(OBSERVED_OUTPUT) if is_waiting else old.output
        observed = news.get(OBSERVED_OUTPUT)
        # The reviewer sees the answer that the evidence is about: that of the first failure.
        if is_blank(observed) or (is_waiting and _shows_failure(known) and not is_blank(earlier)):
            observed = earlier
        else:
            metadata.pop(FLAGGED_DUPLICATE, None)
            if observed != earlier and not is_blank(earlier):
                metadata["earlier_output"] = earlier
        metadata[OBSERVED_OUTPUT] = observed
        metadata[REVIEW_REASONS] = _union(known.get(REVIEW_REASONS), news.get(REVIEW_REASONS, ()))
        output_json, review = "{}", "needs_review"
    metadata_json = old.metadata_json if metadata == known else json_text(metadata)
    return replace(old, review=review, output_json=output_json, metadata_json=metadata_json)


def seen_output(content: Content) -> Any:
    """What the span gave, for an example that nobody has labelled."""
    return content.metadata.get(OBSERVED_OUTPUT, {}) if content.review else content.output


def lacks_reply(output: Any) -> bool:
    is_calls = isinstance(output, dict) and is_trajectory(output)
    return is_blank(output.get("answer") if is_calls else output)


def awaits_reply(marks: str | None) -> bool:
    return NO_REPLY_MARK in (marks or "") and REPLY_MARK not in (marks or "").split()


def with_late_reply(old: Content, new: Content) -> Content:
    """An example that nobody has labelled, now that its span has the reply that it lacked."""
    known, news, reply = old.metadata, new.metadata, seen_output(new)
    standing = [r for r in _union(known.get(REVIEW_REASONS), []) if r not in _ABOUT_CONTENT]
    reasons = _union(standing, news.get(REVIEW_REASONS, ()))
    outdated = (OBSERVED_OUTPUT, REVIEW_REASONS, "unknown_shape")
    metadata = news | _merged({k: v for k, v in known.items() if k not in outdated}, news)
    if reasons:
        metadata |= {OBSERVED_OUTPUT: reply, REVIEW_REASONS: reasons}
    return replace(
        old,
        input_json=new.input_json,
        input_hash=new.input_hash,
        output_json=json_text({} if reasons else reply),
        metadata_json=json_text(metadata),
        review="needs_review" if reasons else None,
    )


def with_late_calls(old: Content, new: Content) -> Content:
    """A trajectory that nobody has labelled, now that more of its own spans have arrived."""
    known, news = old.metadata, new.metadata
    seen = news.get(OBSERVED_OUTPUT, new.output)
    metadata = news | known | {"tool_results": news.get("tool_results", [])}
    if old.review is None:
        old = replace(old, output_json=json_text(seen))
    elif news.get("signals") or not known.get("signals"):  # Else a duplicate's failure is shown.
        metadata[OBSERVED_OUTPUT] = seen
    return replace(old, metadata_json=json_text(metadata))


def _shows_failure(metadata: Mapping[str, Any]) -> bool:
    has_signal = metadata.get("signals") or metadata.get("next_turn_signals")
    return bool(has_signal) and FLAGGED_DUPLICATE not in metadata


def _merged(known: dict[str, Any], news: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(known)
    for key in news.keys() & {"cause", FLAGGED_DUPLICATE}:
        merged.setdefault(key, news[key])
    if (error := news.get("error")) and merged.setdefault("error", error) != error:
        merged["other_errors"] = _union(known.get("other_errors"), [error])
    for key in ("signals", "next_turn_signals"):
        if names := news.get(key):
            merged[key] = _union(known.get(key), names)
    if evidence := news.get("signal_evidence"):
        merged["signal_evidence"] = _object(evidence) | _object(known.get("signal_evidence"))
    for key in _ANNOTATIONS:
        if by_name := _object(news.get(key)):
            said = _object(known.get(key))
            merged[key] = said | {name: _union(said.get(name), by_name[name]) for name in by_name}
    return merged


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _union(known: Any, news: Iterable[Any]) -> list[Any]:
    """`known` may have been edited into something that is no list."""
    items = list(known) if isinstance(known, list) else [] if known is None else [known]
    for item in news if isinstance(news, list) else ():
        if item not in items and len(items) < _MOST_OF_A_KIND:
            items.append(item)
    return items

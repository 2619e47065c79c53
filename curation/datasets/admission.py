"""Deciding what becomes of promoted spans. It never changes an example that is already there."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import msgspec

from curation.datasets.links import ever_linked
from curation.datasets.model import Content, Link, Version
from curation.datasets.revisions import ever_had, removals
from curation.datasets.versions import Draft

Standing = Literal["present", "deleted", "rejected"]
Outcome = Literal["added", "joined", "present", "deleted", "rejected", "over_limit"]
"""
added       it became an example
joined      an example has an equal input or the same key, and now links to this span too
present     an example links to this span already
deleted     a person deleted its example
rejected    a person rejected its example
over_limit  it would have been added, but for `max_added`
"""


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """One span, and the example that it would make."""

    content: Content
    link: Link


@dataclass(frozen=True)
class Admission:
    outcomes: list[Outcome]
    """One for each candidate, in order."""
    version: Version | None
    """The latest one afterwards. None only after a dry run on a dataset that does not exist."""


def known_spans(
    db: sqlite3.Connection, dataset_id: int, span_ids: Iterable[str]
) -> dict[str, Standing]:
    linked = ever_linked(db, dataset_id, span_ids).items()
    return _standings(db, dataset_id, {span: [i for i, _ in links] for span, links in linked})


def known_inputs(
    db: sqlite3.Connection, dataset_id: int, input_hashes: Iterable[str]
) -> dict[str, Standing]:
    return _standings(db, dataset_id, ever_had(db, dataset_id, "input_hash", input_hashes))


def _standings(
    db: sqlite3.Connection, dataset_id: int, examples: dict[str, list[int]]
) -> dict[str, Standing]:
    removed = removals(db, dataset_id, chain.from_iterable(examples.values()))
    standings: dict[str, Standing] = {}
    for value, example_ids in examples.items():
        for example_id in example_ids:
            removal = removed.get(example_id)
            if removal is None:
                standings[value] = "present"
            elif removal != "undone":
                standings.setdefault(value, removal)
    return standings


def admit(
    db: sqlite3.Connection,
    dataset_id: int,
    draft: Draft,
    candidates: Sequence[Candidate],
    dedupe: bool,
    max_added: int | None,
) -> list[Outcome]:
    """Inputs and keys that an example once had count too, so that editing it invites no copy."""
    contents = [candidate.content for candidate in candidates]
    # The loop adds tuples, which unlike lists the garbage collector need not keep looking through.
    by_span: dict[str, Sequence[tuple[int, str | None]]] = dict(
        ever_linked(db, dataset_id, (candidate.link.span_id for candidate in candidates))
    )
    by_key: dict[str, Sequence[int]] = dict(
        ever_had(db, dataset_id, "key", {c.key for c in contents if c.key})
    )
    by_input: dict[str, Sequence[int]] = dict(
        ever_had(db, dataset_id, "input_hash", {c.input_hash for c in contents if dedupe})
    )
    linked_ids = (example_id for links in by_span.values() for example_id, _ in links)
    removed = removals(db, dataset_id, set(chain(linked_ids, *by_key.values(), *by_input.values())))

    outcomes: list[Outcome] = []
    room = len(candidates) if max_added is None else max_added
    for candidate in candidates:
        content, link = candidate.content, candidate.link
        links = by_span.get(link.span_id, ())
        linked = [i for i, trace in links if trace in (None, link.trace_id)] if links else []
        keyed, equal = by_key.get(content.key or "", ()), by_input.get(content.input_hash, ())
        example_id = refusal = None
        if linked or keyed or equal:
            example_id = next((i for i in chain(linked, keyed, equal) if i not in removed), None)
            if linked or example_id is None:
                reasons = map(removed.get, chain(linked, keyed, equal))
                refusal = next((why for why in reasons if why in ("deleted", "rejected")), None)

        if example_id in linked:
            outcomes.append("present")
        elif refusal and (example_id is None or any(removed[i] != "undone" for i in linked)):
            outcomes.append("rejected" if refusal == "rejected" else "deleted")
            continue
        elif example_id is not None:
            outcomes.append("joined")
        elif room <= 0:
            outcomes.append("over_limit")
            continue
        else:
            # A key stays with one example for good, so an undone example is taken up again.
            example_id = draft.add(content, keyed[0] if keyed else None)
            removed.pop(example_id, None)
            if content.key:
                by_key[content.key] = (example_id,)
            if dedupe:
                by_input[content.input_hash] = (example_id,)
            room -= 1
            outcomes.append("added")
        if example_id is not None and example_id not in linked:
            draft.link(example_id, link)
            by_span[link.span_id] = (*links, (example_id, link.trace_id))
    return outcomes

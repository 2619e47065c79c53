"""Adds promoted spans to a dataset without making a duplicate or overwriting a person's work."""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import msgspec
from msgspec.structs import replace

from curation.datasets.feedback import (
    CALLS_MARK,
    NO_REPLY_MARK,
    REPLY_MARK,
    awaits_reply,
    lacks_reply,
    save_unreviewed,
    seen_output,
    unreviewed,
    with_feedback,
    with_late_calls,
    with_late_reply,
)
from curation.datasets.identity import EqualInputs, failure_of, near_key
from curation.datasets.link_index import LinkIndex, new_marks
from curation.datasets.links import is_same_span
from curation.datasets.model import Content, Link, Version
from curation.datasets.near_keys import NearKeys
from curation.datasets.revisions import Head, ever_had, heads, removals
from curation.datasets.versions import VersionWriter

Dedupe = bool | Literal["near"]
Disposition = Literal["added", "joined", "present", "deleted", "rejected", "over_limit"]
"""What became of a span.

added       it became an example, or brought back one that a replacing upload had removed
joined      the same example was there, and now links to this span too
present     an example links to this span already
deleted     a person deleted its example
rejected    a person rejected its example
over_limit  it would have been added, but for `max_added`
"""


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """One span, and the example that it would make."""

    content: Content
    link: Link
    further_links: tuple[Link, ...] = ()
    """To a conversation's later turns, and to the spans that failed beneath a root."""
    is_label: bool = False
    """The expected output is someone's answer, and not what the span gave."""


@dataclass
class Admission:
    """What happened when candidates were offered to a dataset."""

    dispositions: list[Disposition] = field(default_factory=list)
    """One for each candidate, in order."""
    added: list[Candidate] = field(default_factory=list)
    """With the content that was stored, which includes what their duplicates brought."""
    unreviewed: int = 0
    """Added examples whose expected output is only what their span gave."""
    updated: int = 0
    """Examples that were there already and took a span's failure or feedback."""
    sent_to_review: int = 0
    """Those of the updated examples that need review because of it."""
    version: Version | None = None
    """The latest one afterwards. None only after a dry run on a dataset that does not exist."""


def known_spans(
    db: sqlite3.Connection, dataset_id: int, links: Sequence[Link]
) -> dict[int, Disposition | None]:
    """Finds the spans that the dataset has seen before, keyed by their index in `links`.

    The value is None for a span that may have changed since, so that its example needs an update.
    """
    index = LinkIndex(db, dataset_id, links)
    removed = removals(db, dataset_id, index.example_ids())
    known: dict[int, Disposition | None] = {}
    for place, link in enumerate(links if index else ()):
        for example_id in index.examples_of(link):
            removal = removed.get(example_id)
            if removal is None:
                may_have_reply = awaits_reply(index.marks(example_id, link))
                is_changed = may_have_reply or index.is_news(example_id, link)
                known[place] = None if is_changed else "present"
                break
            if removal == "deleted" or removal == "rejected":
                known.setdefault(place, removal)
    return known


class Admitter:
    """Decides for each candidate whether the dataset has its example, and adds it if not.

    An example is found by its links, its key or its input. Keys and inputs that it once had count
    too, so that editing an example does not let a duplicate in.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        dataset_id: int,
        candidates: Sequence[Candidate],
        dedupe: Dedupe,
    ) -> None:
        self._db, self._dataset_id = db, dataset_id
        self._candidates, self._dedupe = candidates, dedupe
        self.writer = VersionWriter(db, dataset_id)
        self._near = NearKeys(db, dataset_id)
        self._near_keys: dict[int, str] = {}
        """By the `id` of a candidate's content, which equal spans share."""
        self._stored: dict[int, Head] = {}
        self._changed: dict[int, Content] = {}
        self._added: dict[int, Candidate] = {}
        self._taken: set[int] = set()
        """The examples whose expected output is now what one of the candidates' spans gave."""

    def admit(self, max_added: int | None) -> Admission:
        """Adds up to `max_added` new examples, and links the duplicates to existing ones.

        The changes are left in `writer`. Once that has committed them, call `save`.
        """
        self._look_up()
        room = len(self._candidates) if max_added is None else max_added
        result = Admission([self._admit(c, len(self._added) < room) for c in self._candidates])
        for example_id, content in self._changed.items():
            if candidate := self._added.get(example_id):
                self.writer.add(content, example_id)
                is_as_drafted = content is candidate.content
                result.added.append(
                    candidate if is_as_drafted else replace(candidate, content=content)
                )
                result.unreviewed += example_id in self._unreviewed
            elif content != (head := self._stored[example_id]).content:
                self.writer.move(example_id, head, content)
                result.updated += 1
                result.sent_to_review += content.review == "needs_review" != head.content.review
        for example_id, link in self._links.new():
            self.writer.link(example_id, link)
        return result

    def save(self) -> None:
        """Write what is kept about the examples outside their versions."""
        taken = sorted(self._taken & self._unreviewed)
        save_unreviewed(self._db, {example_id: self._changed[example_id] for example_id in taken})
        self._links.save_marks()
        self._near.save()

    def _look_up(self) -> None:
        """Read all that the candidates may match, with a few queries for them all."""
        db, dataset_id, candidates = self._db, self._dataset_id, self._candidates
        contents = [candidate.content for candidate in candidates]
        links = [link for c in candidates for link in (c.link, *c.further_links)]
        self._links = LinkIndex(db, dataset_id, links)
        self._by_key = ever_had(db, dataset_id, "key", {c.key for c in contents if c.key})
        hashes = {content.input_hash for content in contents if self._dedupe}
        by_input = ever_had(db, dataset_id, "input_hash", hashes)
        self._equal = EqualInputs(by_input)
        self._by_near_key: dict[str, list[int]] = {}
        near_ids: Iterable[int] = ()
        if self._dedupe == "near":
            distinct = {id(content): content for content in contents}
            self._near_keys = {
                place: near_key(content.whole()) for place, content in distinct.items()
            }
            keys = set(self._near_keys.values())
            self._by_near_key = self._near.look_up(keys)
            near_ids = (i for key in keys for i in self._by_near_key.get(key, ()))
        found = (*self._by_key.values(), *by_input.values())
        self._stored = heads(db, dataset_id, {*chain(self._links.example_ids(), near_ids, *found)})
        self._removed = {i: head.removal for i, head in self._stored.items() if head.removal}
        self._unreviewed = unreviewed(db, {i: head.content for i, head in self._stored.items()})

    def _admit(self, candidate: Candidate, has_room: bool) -> Disposition:
        linked = self._linked_examples(candidate)
        content, keyed = self._with_own_key(candidate)
        same = self._same_examples(candidate.content)
        example_id = None
        # A person's decision on this very span outweighs an equal example that is still there.
        for group in (linked, [*keyed, *same]) if linked or keyed or same else ():
            if (example_id := next((i for i in group if i not in self._removed), None)) is not None:
                break
            for removal in map(self._removed.get, group):
                if removal == "deleted" or removal == "rejected":
                    return removal
        disposition: Disposition = "present" if example_id in linked else "joined"
        if example_id is not None:
            self._take_reply(example_id, candidate)
            self._take_news(example_id, candidate)
        elif not has_room:
            return "over_limit"
        else:
            disposition = "added"
            replaced = (i for i in chain(linked, keyed, same) if self._removed[i] == "replaced")
            if (example_id := next(replaced, None)) is None:
                # A key stays with one example for good, so an undone example is taken up again.
                example_id = self.writer.add(content, keyed[0] if keyed else None)
                self._add(example_id, content, candidate)
            else:
                self._changed[example_id] = self._stored[example_id].content
                self._take_news(example_id, candidate)
            self._removed.pop(example_id, None)
            self._added[example_id] = candidate
        self._links.add(example_id, candidate.link)
        for link in candidate.further_links:
            self._links.add(example_id, link)
        return disposition

    def _linked_examples(self, candidate: Candidate) -> Sequence[int]:
        """A conversation is known by any of its turns."""
        turns = [link for link in candidate.further_links if link.role == candidate.link.role]
        if not turns:
            return self._links.examples_of(candidate.link)
        return sorted({*chain(*map(self._links.examples_of, (candidate.link, *turns)))})

    def _with_own_key(self, candidate: Candidate) -> tuple[Content, Sequence[int]]:
        """The content, and the examples with its key. Spans that share an id get different keys."""
        content, link = candidate.content, candidate.link
        keyed = self._by_key.get(content.key or "", ())
        owner = self._links.first_with_span_id(keyed[0], link.span_id) if keyed else None
        if owner is None or is_same_span(owner, link):
            return content, keyed
        whole = repr((link.project, link.trace_id, link.start_time)).encode()
        key = f"{content.key}-{hashlib.sha256(whole).hexdigest()[:12]}"
        linked = self._links.examples_of(link)
        return replace(content, key=key), [i for i in linked if self._content(i).key == key]

    def _same_examples(self, content: Content) -> Sequence[int]:
        if not self._dedupe:
            return ()
        same = self._equal.find(content, self._content)
        if self._dedupe != "near":
            return same
        if same and (failure := failure_of(content.whole().metadata)):
            same = [i for i in same if failure_of(self._content(i).metadata) in ("", failure)]
        return [*same, *self._by_near_key.get(self._near_keys[id(content)], ())]

    def _add(self, example_id: int, content: Content, candidate: Candidate) -> None:
        self._set_content(example_id, content, candidate)
        if content.key:
            self._by_key[content.key] = [example_id]
        if self._dedupe:
            self._equal.add(example_id, content.input_hash)
        if self._dedupe == "near":
            self._near.add(example_id, self._near_keys[id(candidate.content)])

    def _set_content(self, example_id: int, content: Content, candidate: Candidate) -> None:
        self._changed[example_id] = content
        self._unreviewed.discard(example_id)
        if content.review is None and not candidate.is_label:
            self._unreviewed.add(example_id)
            self._taken.add(example_id)

    def _is_unlabelled(self, example_id: int) -> bool:
        old = self._content(example_id)
        is_waiting = (old.review, old.output_json) == ("needs_review", "{}")
        return is_waiting or example_id in self._unreviewed

    def _take_reply(self, example_id: int, candidate: Candidate) -> None:
        """A span can be promoted before the log record that holds its reply arrives."""
        seen = self._links.marks(example_id, candidate.link)
        if candidate.is_label or not awaits_reply(seen):
            return
        old, new = self._content(example_id), candidate.content.whole()
        if lacks_reply(seen_output(new)):
            return
        self._links.add(example_id, replace(candidate.link, marks=REPLY_MARK))
        # The reply would not fit an input that someone has edited.
        has_own_input = NO_REPLY_MARK + old.input_hash in (seen or "")
        if has_own_input and self._is_unlabelled(example_id) and lacks_reply(seen_output(old)):
            self._set_content(example_id, with_late_reply(old, new), candidate)

    def _take_news(self, example_id: int, candidate: Candidate) -> None:
        if not self._links.is_news(example_id, link := candidate.link):
            return
        new = candidate.content.whole()
        old, is_unreviewed = self._content(example_id), example_id in self._unreviewed
        seen = self._links.marks(example_id, link)
        is_unlabelled = self._is_unlabelled(example_id)
        # A conversation goes on. Its marks hold the hash of each input that it has had so far.
        if link.role == "session" and is_unlabelled and old.input_hash in (seen or ""):
            self._set_content(example_id, replace(new, key=old.key, splits=old.splits), candidate)
            return
        news = [m for m in new_marks(link.marks or "", seen) if not m.startswith(NO_REPLY_MARK)]
        is_late_call = [mark.startswith(CALLS_MARK) for mark in news]
        if (
            any(is_late_call)
            and is_unlabelled
            and old.key == new.key == f"{link.role}-{link.span_id}"
        ):
            old = with_late_calls(old, new)
            self._set_content(example_id, old, candidate)
        elif all(is_late_call):
            return
        merged = with_feedback(old, new, is_unreviewed, candidate.is_label)
        if (merged.review, merged.output_json) != (old.review, old.output_json):
            self._unreviewed.discard(example_id)
        elif seen is None:
            return  # An upload or an earlier release made the link, so this is probably no news.
        if merged != old:
            self._changed[example_id] = merged

    def _content(self, example_id: int) -> Content:
        return (self._changed.get(example_id) or self._stored[example_id].content).whole()

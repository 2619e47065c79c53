"""Whose an annotation is, which one it replaces, and when it goes."""

import pytest
from msgspec.structs import replace

from collector.errors import ConflictError, NotFoundError
from collector.query.language.parse import expr
from collector.store import annotations as module
from collector.store.interface import TARGET_COLUMNS, Annotation, Project
from tests.collector.store.test_contract import batch, names
from tests.support.otlp import span

UNSENT = "ab" * 8


def left(store):
    return {each.name for target in TARGET_COLUMNS for each in store.annotations(target)}


def in_session(name="turn"):
    return span(name, attributes={"session.id": "42"})


def test_a_replacement_keeps_the_id_and_the_place(store):
    first = Annotation("span", UNSENT, "review", "good", metadata={"n": 2**53 + 1})
    second = replace(first, identifier="second", explanation="a\0b")
    ids = [each.id for each in store.annotate([first, second])]
    store.annotate([replace(first, label="fair"), replace(first, label="bad")])
    stored = store.annotations("span", [UNSENT])
    assert [replace(each, created_at=0, updated_at=0) for each in stored] == [
        replace(first, label="bad", id=ids[0], waiting=True),
        replace(second, id=ids[1], waiting=True),
    ]
    assert stored[0].updated_at > stored[1].updated_at
    assert store.annotations("span", []) == store.annotations("trace") == []
    assert store.delete_annotations([ids[0], 1]) == stored[:1]
    assert store.annotations("span") == stored[1:]


def test_nobody_replaces_another_persons_annotation(store):
    verdicts = [
        ("HUMAN", "ann", "first"),
        ("HUMAN", "bo", "bo's"),
        ("LLM", "ann", "old run"),
        ("LLM", "ci", "new run"),
        ("HUMAN", "ann", "ann's"),
    ]
    for kind, author, label in verdicts:
        store.annotate([Annotation("span", UNSENT, "q", label, annotator_kind=kind, author=author)])
    assert [each.label for each in store.annotations("span")] == ["ann's", "bo's", "new run"]


def test_projects_that_share_a_session_id_share_no_annotation(store):
    for project in ("shop", "bank"):
        store.write(batch(project, in_session()))
    mood = Annotation("session", "42", "mood", "upset")
    with pytest.raises(ConflictError, match=r"projects \['bank', 'shop'\]"):
        store.annotate([mood])
    store.annotate([replace(mood, project="shop")])
    is_upset = expr("session_annotations['mood'].label == 'upset'")
    assert (names(store, "shop", is_upset), names(store, "bank", is_upset)) == (["turn"], [])
    assert store.annotated_traces("bank") == store.catalog("bank").annotation_names == set()

    store.annotate([replace(mood, project="bank", label="calm")])
    assert [each.label for each in store.annotations("session", project="bank")] == ["calm"]
    store.delete("bank", None)
    assert [(each.project, each.label) for each in store.annotations("session")] == [
        ("shop", "upset")
    ]


def test_a_waiting_annotation_goes_to_the_first_project_that_gets_its_target(reopen):
    with reopen() as store:
        [early] = store.annotate([Annotation("session", "42", "mood", "upset")])
        with pytest.raises(NotFoundError, match="no session '42'"):
            store.annotate([early], must_exist=True)
    with reopen() as store:
        for project in ("shop", "bank"):
            store.write(batch(project, in_session()))
        has_mood = expr("session_annotations['mood'] is not None")
        assert (names(store, "bank", has_mood), names(store, "shop", has_mood)) == ([], ["turn"])
        [found] = store.annotations("session")
        assert (found.id, found.project, found.waiting) == (early.id, "shop", False)


def test_an_annotation_does_not_wait_for_ever(store, monkeypatch):
    late = span()
    store.annotate([Annotation("span", id_, id_) for id_ in (UNSENT, late.span_id.hex())])
    store.expire_waiting()
    assert len(left(store)) == 2
    store.write(batch("p", late))
    monkeypatch.setattr(module, "LONGEST_WAIT_NS", -(10**9))
    store.expire_waiting()
    assert left(store) == {late.span_id.hex()}


def test_an_annotation_that_comes_for_a_deleted_span_is_not_kept(store):
    store.write(spans := batch("p", erased := span()))
    store.delete("p", None)
    late = [
        Annotation("span", erased.span_id.hex(), "on span"),
        Annotation("trace", erased.trace_id.hex(), "on trace"),
    ]
    assert store.annotate(late) == []
    assert left(store) == set()
    store.write(spans)
    assert len(store.annotate(late)) == 2


def test_a_refused_annotation_leaves_no_name_behind(store):
    with pytest.raises(UnicodeEncodeError):
        store.annotate([Annotation("session", "s", "half \ud83d")])
    assert store.catalog(None).annotation_names == set()


def test_annotations_go_with_their_last_target(store):
    root = in_session("root")
    child = span("child", parent=root)
    store.write(batch("p", root, child))
    store.annotate(
        [
            Annotation("span", root.span_id.hex(), "on root"),
            Annotation("document", child.span_id.hex(), "on document", position=0),
            Annotation("trace", root.trace_id.hex(), "on trace"),
            Annotation("session", "42", "on session"),
            Annotation("span", UNSENT, "waiting here", project="p"),
            Annotation("span", UNSENT, "waiting"),
        ]
    )
    assert store.delete("p", expr("name == 'child'")) == 1
    assert left(store) == {"on root", "on trace", "on session", "waiting here", "waiting"}
    store.delete_project("p")
    assert (names(store, "p"), left(store)) == ([], {"waiting"})
    assert store.catalog("p").attribute_keys == set()
    assert store.projects() == [Project("default")]

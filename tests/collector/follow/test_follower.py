"""What a consumer is handed, and when."""

import queue
import time
from contextlib import closing

import pytest

from collector.errors import UnavailableError
from collector.follow.cursors import Cursor
from collector.follow.followers import Followers
from collector.follow.settings import FollowSettings
from collector.query.prices import Prices
from collector.store.duckdb.store import DuckDbStore
from collector.store.interface import Annotation
from collector.store.signals import Signal
from curation.cursors import StoredCursors
from curation.database import Database
from tests.collector.store.test_contract import batch
from tests.support.otlp import span
from tests.support.stores import STORES


@pytest.fixture(scope="module", params=STORES)
def store(request, tmp_path_factory):
    with closing(STORES[request.param](tmp_path_factory.mktemp("follow"))) as opened:
        yield opened


@pytest.fixture
def cursors(tmp_path):
    with closing(Database(tmp_path / "curation.sqlite")) as database:
        yield StoredCursors(database)


@pytest.fixture
def follow(cursors):
    started = []

    def follow_(store, **settings):
        quick = {"interval_seconds": 0.01, "quiet_seconds": 0} | settings
        started.append(Followers(store, cursors, FollowSettings(**quick)))
        return started[-1]

    yield follow_
    for followers in started:
        followers.stop()


class Inbox(queue.Queue):
    def __call__(self, changes):
        changes.save()
        self.put(set(changes.trace_ids))

    def next(self):
        return self.get(timeout=30)


def ids(*spans):
    return {made.trace_id.hex() for made in spans}


def test_a_trace_waits_for_its_root_and_comes_again_with_each_change(store, follow, project):
    root, witness, inbox = span("root"), span("witness"), Inbox()
    follow(store).start("a", inbox, project=project)
    store.write(batch(project, span("child", parent=root), witness))
    assert inbox.next() == ids(witness)
    key = root.trace_id.hex(), root.span_id.hex(), root.start_time_unix_nano
    for change in (
        lambda: store.write(batch(project, root)),
        lambda: store.write(batch(project, span("late", parent=root))),
        lambda: store.annotate([Annotation("span", key[1], "note", label="x", project=project)]),
        lambda: store.signals.save([Signal(project, *key, "judged")]),
    ):
        change()
        assert inbox.next() == ids(root)
    store.write(batch(project, last := span()))
    assert inbox.next() == ids(last)


def test_a_trace_without_a_root_comes_after_the_longer_wait(store, follow, project):
    orphan, inbox = span(parent=span()), Inbox()
    follow(store, root_wait_seconds=0.1).start("a", inbox, project=project)
    store.write(batch(project, orphan))
    assert inbox.next() == ids(orphan)


def test_a_remote_parent_is_not_waited_for(store, follow, project):
    served, inbox = span(parent=span(), flags=0x301), Inbox()
    follow(store).start("a", inbox, project=project)
    store.write(batch(project, served))
    assert inbox.next() == ids(served)


def test_a_failing_consumer_keeps_its_place_and_holds_up_no_other(store, follow, project):
    followers, inbox, other, is_well = follow(store), Inbox(), Inbox(), []

    def ailing(changes):
        if not is_well:
            other.put("failed")
            raise UnavailableError("The provider is away.")
        inbox(changes)

    follower = followers.start("ailing", ailing, project=project)
    store.write(batch(project, made := span()))
    assert other.next() == "failed"
    followers.start("well", well := Inbox(), project=project, backfill=True)
    assert well.next() == ids(made)
    assert (follower.error, follower.lag() > 0) == ("The provider is away.", True)
    is_well.append(True)
    assert inbox.next() == ids(made)


def test_it_goes_on_from_its_cursor(store, follow, project):
    followers, inbox = follow(store), Inbox()
    followers.start("a", inbox, project=project)
    store.write(batch(project, span()))
    inbox.next()
    followers.stop()
    store.write(batch(project, meanwhile := span()))
    follow(store).start("a", inbox, project=project)
    assert inbox.next() == ids(meanwhile)


def test_a_consumer_sees_what_the_first_one_wrote(store, follow, project):
    followers, order = follow(store), queue.Queue()

    def slow(_):
        time.sleep(0.1)
        order.put("signals")

    followers.first = followers.start("signals", slow, project=project, waits=False)
    followers.start("later", lambda _: order.put("later"), project=project)
    store.write(batch(project, span()))
    assert [order.get(timeout=30) for _ in range(2)] == ["signals", "later"]


AN_HOUR_AHEAD = Cursor(*[time.time_ns() + 3600 * 10**9] * 2)


def test_duckdb_stamps_above_every_cursor_after_the_clock_went_back(tmp_path, cursors, follow):
    cursors.save("a", AN_HOUR_AHEAD)
    with closing(DuckDbStore(tmp_path / "s", Prices({}), not_before=cursors.highest())) as store:
        store.write(batch("p", made := span()))
        followers = follow(store, root_wait_seconds=0.1)
        followers.start("a", inbox := Inbox())
        assert inbox.next() == ids(made)
        store.write(batch("p", orphan := span(parent=span())))
        assert inbox.next() == ids(orphan)
        followers.stop()


def test_a_cursor_that_is_ahead_of_the_store_goes_back(store, cursors, follow, project, caplog):
    cursors.save("a", AN_HOUR_AHEAD)
    store.write(batch(project, made := span()))
    follow(store).start("a", inbox := Inbox(), project=project)
    assert inbox.next() == ids(made)
    assert "clock went back" in caplog.text

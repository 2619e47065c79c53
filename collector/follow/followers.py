"""The followers of one server."""

import threading
from collections.abc import Callable, Collection

from collector.follow.changes import EVERY_KIND, ChangeKind, ChangeReader, Changes
from collector.follow.cursors import Cursor, Cursors
from collector.follow.follower import Consumer, Follower
from collector.follow.settings import FollowSettings
from collector.store.interface import SpanStore


class Followers:
    """Starts and stops the followers of one server.

    Each has a thread and a cursor of its own, so one that fails or is slow holds up no other.
    """

    def __init__(self, store: SpanStore, cursors: Cursors, settings: FollowSettings) -> None:
        self.store, self.cursors, self._settings = store, cursors, settings
        self.first: Follower | None = None
        """The one that finds signals. Those that start later stay behind it."""
        self._by_name: dict[str, Follower] = {}
        self._registering = threading.Lock()

    def start(
        self,
        name: str,
        handle: Callable[[Changes], None],
        *,
        project: str | None = None,
        backfill: bool = False,
        kinds: Collection[ChangeKind] = EVERY_KIND,
        waits: bool = True,
    ) -> Follower:
        """Hand `handle` the changed traces of a project, or of all, from where `name` left off.

        A new name begins now, or with `backfill` at the oldest span.
        """
        reader = ChangeReader(self.store, project, kinds)
        return self.run(Consumer(name, handle, reader, waits), backfill)

    def run(self, consumer: Consumer, backfill: bool = False) -> Follower:
        """`start`, for a consumer that sets its own pace."""
        cursor = self.cursors.load(consumer.name) or self.reset(consumer.name, backfill)
        follower = Follower(consumer, cursor, self.cursors, self._settings, self.first)
        with self._registering:
            self._by_name = {each.consumer.name: each for each in (*self.running(), follower)}
        return follower

    def reset(self, name: str, backfill: bool) -> Cursor:
        """Set the cursor of a consumer that is not running to now, or to the oldest span."""
        place = 0 if backfill else self.store.watermark()
        self.cursors.save(name, cursor := Cursor(place, place))
        return cursor

    def forget(self, name: str) -> None:
        """Stop a consumer for good, and drop its cursor."""
        if follower := self._by_name.get(name):
            follower.stop()
        self.cursors.delete(name)

    def running(self) -> list[Follower]:
        return [each for each in self._by_name.values() if not each.stopping.is_set()]

    def stop(self) -> None:
        followers = self.running()
        for follower in followers:
            follower.stopping.set()
        for follower in followers:
            follower.stop()

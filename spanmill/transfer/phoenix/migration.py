"""What the parts of a migration share: both servers, and the tally of what was copied."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from spanmill.client import Client, RequestError
from spanmill.transfer.phoenix.source import Phoenix


@dataclass
class Migration:
    phoenix: Phoenix
    client: Client
    progress: Callable[[str, int, int | None], None]
    """Gets what is being copied, how many are done, and their total if it is known."""
    user_names: dict[str, str] = field(default_factory=dict)
    """By Phoenix's id."""
    in_phoenix: Counter[str] = field(default_factory=Counter)
    in_spanmill: Counter[str] = field(default_factory=Counter)
    """Of those that Phoenix has."""
    problems: Counter[str] = field(default_factory=Counter)
    """What should have been copied and was not."""
    notes: list[str] = field(default_factory=list)
    """What Spanmill has no place for."""

    def count(self, what: str, in_phoenix: int = 0, in_spanmill: int = 0) -> None:
        self.in_phoenix[what] += in_phoenix
        self.in_spanmill[what] += in_spanmill

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """A refusal by either server costs only this part, and goes in the report."""
        try:
            yield
        except RequestError as error:
            if error.status == 401:
                raise
            self.problems[f"{name}: {error}"] += 1


def conflict(message: str) -> RequestError:
    return RequestError(message, 409, {})

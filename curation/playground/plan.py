"""What a dataset run will do, checked against the examples before any model is paid."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel, Field

from collector.errors import InvalidInputError, TooLargeError, nearest
from curation.datasets.model import REVIEWED, Example
from curation.playground.call import Call
from curation.playground.connection import Connection
from curation.playground.evaluators import Evaluator, Expected, expected_by
from curation.playground.examples import combine
from curation.prompts.chat import Chat
from curation.prompts.templates import variables_in


class RunOptions(BaseModel, extra="forbid"):
    name: str | None = None
    description: str | None = None
    metadata: dict[str, object] = {}
    splits: list[str] = []
    repetitions: int = 1
    concurrency: int = Field(4, ge=1, le=32)
    variables: dict[str, str] = {}
    """From a variable to the input field that fills it, where their names differ."""
    evaluators: list[Evaluator] = Field([], max_length=20)


class Plan(BaseModel):
    """It is stored, so that a run resumes as it began even if the prompt's tag has moved."""

    chat: Chat
    prompt: str | None
    variables: dict[str, str]
    evaluators: dict[str, Evaluator]
    concurrency: int

    def call_for(self, example: Example, connection: Connection) -> Call:
        chat, notes = combine(self.chat, example.input, self.variables)
        call = connection.prepare(chat)
        call.notes[:0] = notes
        return call

    def check(self, examples: Iterable[Example], connection: Connection) -> list[str]:
        """Refuses a plan that no example suits. Returns what a person should know of any other."""
        used = variables_in(self.chat.messages, self.chat.template_format)
        for name in self.variables.keys() - set(used):
            hint = f" Did you mean {match!r}?" if (match := nearest(name, used)) else ""
            raise InvalidInputError(f"The prompt has no variable {name!r}.{hint}")
        total, unusable, first_problem = 0, 0, ""
        notes: dict[str, None] = {}
        unlabelled: Counter[str] = Counter()
        for example in examples:
            total += 1
            try:
                notes |= dict.fromkeys(self.call_for(example, connection).notes)
                unlabelled.update(n for n, e in self.evaluators.items() if not expected(e, example))
            except (InvalidInputError, TooLargeError) as error:
                unusable, first_problem = unusable + 1, first_problem or str(error)
        if unusable == total:
            raise InvalidInputError(first_problem or "There are no examples to run.")
        if unusable:
            notes[f"{unusable:,} of {total:,} examples will fail. {first_problem}"] = None
        for name, count in unlabelled.items():
            if (field := self.evaluators[name].field) and count == total:
                raise InvalidInputError(f"No example has an expected value under {field!r}.")
            notes[
                f"{name} has no expected output for {count:,} of {total:,} examples, which "
                f"count as failures. The split `{REVIEWED}` leaves out any that await review."
            ] = None
        return list(notes)


def expected(evaluator: Evaluator, example: Example) -> Expected | None:
    """An output that awaits review is not yet what anybody expects."""
    return expected_by(evaluator, {} if example.review == "needs_review" else example.output)

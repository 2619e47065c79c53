"""What a dataset run will do, checked against the examples before any model is paid."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel

from collector.errors import InvalidInputError, TooLargeError, nearest
from collector.model.chat.records import as_chat_output
from curation.contract.playground import Evaluator
from curation.datasets.model import REVIEWED, Example
from curation.evaluators.matching import ExpectedReply, expected_by
from curation.evaluators.trajectories import is_trajectory
from curation.models.chat import Chat
from curation.models.client import ModelClient
from curation.models.completion import Completion
from curation.playground.tool_replay import model_input
from curation.prompts.examples import combine
from curation.prompts.templates import variables_in


class RunPlan(BaseModel):
    """What a dataset run will do.

    It is stored, so that a run resumes as it began even if the prompt's tag has moved.
    """

    chat: Chat
    prompt: str | None
    variables: dict[str, str]
    evaluators: dict[str, Evaluator]
    concurrency: int

    def call_for(self, example: Example, client: ModelClient) -> Completion:
        chat, notes = combine(self.chat, model_input(example), self.variables)
        call = client.prepare(chat)
        if is_trajectory(example.output) and not chat.tools:
            notes.append("Some trajectories record no tools for the model. Add them to the prompt.")
        call.notes[:0] = notes
        return call

    def check(self, examples: Iterable[Example], client: ModelClient) -> list[str]:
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
                notes |= dict.fromkeys(self.call_for(example, client).notes)
                unlabelled.update(n for n, e in self.evaluators.items() if not expected(e, example))
            except (InvalidInputError, TooLargeError) as error:
                unusable, first_problem = unusable + 1, first_problem or str(error)
        if unusable == total:
            raise InvalidInputError(first_problem)
        if unusable:
            notes[f"{unusable:,} of {total:,} examples will fail. {first_problem}"] = None
        for name, count in unlabelled.items():
            if (field := self.evaluators[name].field) and count == total:
                raise InvalidInputError(f"No example has an expected value under {field!r}.")
            notes[
                f"{name} has no expected output for {count:,} of {total:,} examples, which get "
                f"no score. The split `{REVIEWED}` leaves out any that await review."
            ] = None
        return list(notes)


def expected(evaluator: Evaluator, example: Example) -> ExpectedReply | None:
    """An output that awaits review is not yet what anybody expects."""
    return expected_by(
        evaluator, {} if example.review == "needs_review" else as_chat_output(example.output)
    )

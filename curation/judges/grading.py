"""Asks a judge's model about spans: writes and masks the question, calls, and counts the cost."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from collector.errors import InvalidInputError
from collector.model.json_text import as_text
from collector.query.prices import Prices
from curation.contract.judges import JudgeLabel, JudgeOptions
from curation.evaluators.judge import criteria_question, grade_of, judge_call
from curation.judges.cases import Case, fitted
from curation.masking.detectors import user_detector
from curation.masking.redaction import Redactor, built_in_detectors
from curation.models.chat import Chat
from curation.models.client import ModelClient
from curation.models.completion import Completion
from curation.models.service import Models
from curation.promotion.settings import PromotionSettings
from curation.prompts.service import Prompts
from curation.prompts.templates import fill

CALLS_AT_ONCE = 4

# A saved prompt's variables point into the case, whose text so stays out of the instructions.
_FIELD_OF_VARIABLE = {
    **dict.fromkeys(("input", "question", "query"), "input"),
    **dict.fromkeys(("response", "output", "answer"), "response"),
    **dict.fromkeys(("steps", "reference", "documents"), "steps"),
    "context": "context` and `steps",
}
_ABOUT_THE_CASE = """\
The object may also hold the `context` that came before the input, the `steps` that the system \
took, such as tool calls with their results, and its `error`. If the criteria ask for another form \
of answer, a good outcome is a pass."""
# The answer's form is fixed, and the call has no tools.
_UNUSED_PARAMETERS = ("response_format", "tool_choice", "parallel_tool_calls")
_ABOUT_THE_REQUEST = (400, 413, 422)


@dataclass(frozen=True)
class Graded:
    """What came of asking about one case: a verdict, or an error."""

    case: Case
    label: JudgeLabel | None
    explanation: str | None
    error: str | None
    refused: bool
    """The error is about this case, and waiting would not help."""
    was_paid: bool
    cost: float | None


@dataclass(frozen=True)
class Rubric:
    """What a judge asks, and of which model."""

    criteria: str
    chat: Chat
    """It has the provider, model and parameters."""

    @property
    def revision(self) -> str:
        """It changes when verdicts might."""
        asked = as_text([self.criteria, self.chat.plain()])
        return hashlib.sha256(asked.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Grader:
    models: Models
    prompts: Prompts
    prices: Prices
    masking: PromotionSettings
    secret: str

    @property
    def mark(self) -> str:
        """It is in every question, so that a gateway's trace of one is known for a judge's call.

        An app's users cannot guess it, and so cannot use it to escape the judge.
        """
        return "judge-" + hashlib.sha256(self.secret.encode()).hexdigest()[:12]

    def rubric(self, options: JudgeOptions) -> Rubric:
        criteria, saved = options.criteria or "", Chat()
        if options.prompt:
            version = self.prompts.version(options.prompt)
            for name in set(version.variables) - set(_FIELD_OF_VARIABLE):
                raise InvalidInputError(
                    f"A judge has nothing for the variable {name!r} of {version.label}. "
                    f"Use any of: {', '.join(_FIELD_OF_VARIABLE)}."
                )
            saved = version.chat
            pointers = {k: f"(the object's `{field}`)" for k, field in _FIELD_OF_VARIABLE.items()}
            filled = fill(saved.messages, saved.template_format, pointers)
            criteria = "\n\n".join(message.text for message in filled)
        chat = Chat(
            provider=self.models.providers.get(options.provider or saved.provider).name,
            model=options.model or saved.model,
            parameters={k: v for k, v in saved.parameters.items() if k not in _UNUSED_PARAMETERS},
        )
        return Rubric(criteria, chat)

    def is_a_judges_call(self, case: Case) -> bool:
        return self.mark in as_text([case.material, case.span.attribute_values])

    async def grade(
        self, rubric: Rubric, cases: Sequence[Case], take: Callable[[Graded], bool]
    ) -> None:
        """Hands each result to `take` on a thread. No further call starts once that says False."""
        client = await asyncio.to_thread(self.models.connect, rubric.chat.provider)
        remaining = list(reversed(cases))

        async def work() -> None:
            while remaining:
                graded = await self._grade(client, rubric, remaining.pop())
                if not await asyncio.to_thread(take, graded):
                    remaining.clear()

        workers = [asyncio.create_task(work()) for _ in range(CALLS_AT_ONCE)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            await client.close()

    def grade_now(self, rubric: Rubric, cases: Sequence[Case]) -> list[Graded]:
        """For someone who is waiting, so it gives up when the provider seems to be down."""
        results: list[Graded] = []

        def take(graded: Graded) -> bool:
            results.append(graded)
            last = results[-CALLS_AT_ONCE:]
            return not all(each.error and not each.refused for each in last) or len(last) < 2

        asyncio.run(self.grade(rubric, cases, take))
        return results

    async def _grade(self, client: ModelClient, rubric: Rubric, case: Case) -> Graded:
        try:
            call = await asyncio.to_thread(self._question, client, rubric, case)
        except InvalidInputError as error:  # It could not be masked, so it is not sent.
            return Graded(case, None, None, str(error), refused=True, was_paid=False, cost=None)
        await client.complete(call)
        cost = self._cost(call)
        try:
            passed, explanation = grade_of(call)
        except InvalidInputError as error:
            refused = not call.error or call.status in _ABOUT_THE_REQUEST
            return Graded(case, None, None, str(error), refused, call.answered, cost)
        return Graded(case, "pass" if passed else "fail", explanation, None, False, True, cost)

    def _question(self, client: ModelClient, rubric: Rubric, case: Case) -> Completion:
        # Masked before it is cut, since half a secret is not recognised.
        masked, _ = self._redactor().mask(case.material)
        messages = criteria_question(f"{rubric.criteria}\n\n{_ABOUT_THE_CASE}", fitted(masked))
        messages[0].content = f"[{self.mark}]\n{messages[0].text}"
        return judge_call(client, rubric.chat.model_copy(update={"messages": messages}))

    def _redactor(self) -> Redactor:
        """Secrets are masked even where promotions are set to mask nothing."""
        settings = self.masking
        level = "pii" if settings.redact == "pii" else "secrets"
        own = [user_detector(*pattern) for pattern in settings.patterns.items()]
        return Redactor(
            self.secret.encode(), built_in_detectors(level, settings.phone_regions), own
        )

    def _cost(self, call: Completion) -> float | None:
        tokens = call.tokens
        prompt, completion = tokens["prompt"], tokens["completion"]
        if not (isinstance(prompt, int) and isinstance(completion, int)):
            return None
        read, written = tokens["cache_read"] or 0, tokens["cache_write"] or 0
        counts = {"input": prompt - read - written, "cache_read": read, "cache_write": written}
        costs = (
            self.prices.cost(call.chat.provider, model, counts | {"output": completion})
            for model in filter(None, (call.chat.model, call.model))
        )
        return next((cost for cost in costs if cost is not None), None)
